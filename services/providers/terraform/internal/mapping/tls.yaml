# The built-in mapping of hashicorp/tls. Its resources exist only in their state, so a create cannot collide.
plugin: tls
refusesDuplicates: true
partialUpdates: true
stateOnly: true
