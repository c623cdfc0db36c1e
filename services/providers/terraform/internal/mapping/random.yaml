# The built-in mapping of hashicorp/random. What it makes exists only in its state, so nothing can collide.
plugin: random
refusesDuplicates: true
partialUpdates: true
stateOnly: true
