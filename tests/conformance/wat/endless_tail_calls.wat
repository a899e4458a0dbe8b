;; Spins without a loop.
(core module $guest
  (func $again (return_call $again))
  (start $again))
(core instance (instantiate $guest))
