owner = "shop"
