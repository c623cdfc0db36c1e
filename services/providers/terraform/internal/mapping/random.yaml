# The built-in mapping of hashicorp/random. Its resources exist only in their state, so a create cannot collide.
plugin: random
refusesDuplicates: true
partialUpdates: true
stateOnly: true
