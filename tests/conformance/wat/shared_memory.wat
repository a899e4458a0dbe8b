;; Has a memory that threads could share, and wait on where no epoch reaches.
(core module $guest
  (memory 1 1 shared))
(core instance (instantiate $guest))
