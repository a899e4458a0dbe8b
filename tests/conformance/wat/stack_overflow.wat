;; Recurses on the native stack, where Rust would first run out of the one in its memory.
(core module $guest
  (func $deeper (call $deeper))
  (start $deeper))
(core instance (instantiate $guest))
