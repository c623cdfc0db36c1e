# The built-in mapping of hashicorp/tls. What it makes exists only in its state, so nothing can collide.
plugin: tls
refusesDuplicates: true
partialUpdates: true
stateOnly: true
