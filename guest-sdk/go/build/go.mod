module bulkhead/build

go 1.21
