;; Imports an interface that would go around the policy.
(import "wasi:keyvalue/store@0.2.0" (instance (export "open" (func))))
