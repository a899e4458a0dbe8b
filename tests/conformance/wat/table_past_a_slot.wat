;; Grows a table past what a slot of the pool holds, but within the memory limit, and traps if that fails.
(core module $guest
  (table 0 funcref)
  (func $grow
    (if (i32.lt_s (table.grow (ref.null func) (i32.const 10_000)) (i32.const 0)) (then unreachable)))
  (start $grow))
(core instance (instantiate $guest))
