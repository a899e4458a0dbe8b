;; Imports an interface that would go around the policy.
(import "wasi:http/outgoing-handler@0.2.0" (instance (export "handle" (func))))
