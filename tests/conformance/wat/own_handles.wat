;; Makes 5000 handles to a resource of its own, which no host function gets to see.
(type $thing (resource (rep i32)))
(core func $new (canon resource.new $thing))
(core module $guest
  (import "" "new" (func $new (param i32) (result i32)))
  (func $hoard (loop (br_if 0 (i32.lt_u (call $new (i32.const 0)) (i32.const 5000)))))
  (start $hoard))
(core instance (instantiate $guest (with "" (instance (export "new" (func $new))))))
