;; Has the host copy 16 MiB again and again, with no loop or call of its own in between, which is
;; where a guest is made to yield.
(import "bulkhead:provider/cache@1.0.0" (instance $cache
  (export "set" (func (param "key" string) (param "bytes" (list u8)) (param "lifetime" u64)))))
(core module $heap (memory (export "memory") 256))
(core instance $heap (instantiate $heap))
(core func $set (canon lower (func $cache "set") (memory (core memory $heap "memory"))))
(core module $guest
  (import "" "set" (func $set (param i32 i32 i32 i32 i64)))
  (func $copy
    (; REPEAT ;) (call $set (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0x100_0000) (i64.const 0))
  )
  (start $copy))
(core instance (instantiate $guest (with "" (instance (export "set" (func $set))))))
