;; Was built for a later version of the contract.
(import "bulkhead:provider/cache@1.7.0" (instance (export "clear" (func))))
