;; Has a dozen memories, all empty.
(core module $guest
  (memory 0) (memory 0) (memory 0) (memory 0) (memory 0) (memory 0)
  (memory 0) (memory 0) (memory 0) (memory 0) (memory 0) (memory 0))
(core instance (instantiate $guest))
