;; Has a memory with 64-bit addresses.
(core module $guest
  (memory i64 1))
(core instance (instantiate $guest))
