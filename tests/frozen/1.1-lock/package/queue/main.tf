output "word" { value = "frozen" }
