;; Fills 64 MiB with one instruction, for ever.
(core module $guest
  (memory 1024)
  (func $fill
    (loop
      (; REPEAT ;) (memory.fill (i32.const 0) (i32.const 1) (i32.const 0x400_0000))
      br 0))
  (start $fill))
(core instance (instantiate $guest))
