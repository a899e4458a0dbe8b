;; Spins while it is instantiated, before any export is called.
(core module $guest
  (func $spin (loop br 0))
  (start $spin))
(core instance (instantiate $guest))
