# `bulkhead plugin check` applies these values as its update.
text = "Hello again"
