;; Instantiates a module as many times as the test repeats it.
(core module $guest (func (export "nothing")))
(; REPEAT ;) (core instance (instantiate $guest))
