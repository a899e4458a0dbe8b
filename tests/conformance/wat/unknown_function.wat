;; Imports a function that the contract does not have.
(import "bulkhead:provider/files@1.0.0" (instance (export "execute" (func))))
