;; Has four memories of 4 MiB each.
(core module $guest
  (memory 64) (memory 64) (memory 64) (memory 64))
(core instance (instantiate $guest))
