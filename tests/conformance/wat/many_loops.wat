;; A function with as many loops as the test repeats, which the compiler needs more than linear time for.
(core module $guest
  (func
    (; REPEAT ;) (loop)
  ))
