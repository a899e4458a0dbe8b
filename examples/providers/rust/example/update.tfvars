note = "Orders to ship today"
