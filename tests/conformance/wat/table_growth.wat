;; Grows a table, which lives in the host, by 16 million entries.
(core module $guest
  (table 0 funcref)
  (func $grow (local $count i32)
    (loop
      (drop (table.grow (ref.null func) (i32.const 0x1_0000)))
      (br_if 0 (i32.ne (local.tee $count (i32.add (local.get $count) (i32.const 1))) (i32.const 256)))))
  (start $grow))
(core instance (instantiate $guest))
