# Takes an installation through the states that an upgrade must preserve. The setpoint on PATH is the release's.

# manifest GROUP KIND NAME FOR_PROVIDER [MORE_SPEC [MORE_METADATA]]
manifest() {
  echo "{apiVersion: $1.setpoint.dev/v1, kind: $2, metadata: {name: $3, ${6:-}}, spec: {forProvider: {$4}, ${5:-}}}"
}
widget() { manifest sim Widget "$@"; }
crate() { manifest yard.terraform Crate "$@"; }
submit() { setpoint apply -f - "$@"; }
converge() { submit --wait --timeout 1m "$@"; }
await() { condition=$1; shift; setpoint wait --for="condition=$condition" --timeout 1m "$@"; }
by_hand() { sed "$2" "yard/$1.json" >yard/edited && mv yard/edited "yard/$1.json"; }

mkdir yard tokens
converge --set steady <steady.yaml

# Tokens, one of which is revoked.
setpoint token create editor --role editor -n team --ttl 3650d >tokens/editor
setpoint token create viewer --role viewer -A --ttl 3650d >tokens/viewer
setpoint token create revoked --role admin --ttl 3650d >tokens/revoked
setpoint token revoke revoked

# History, by two authors, and a Secret that has changed and been revealed.
for size in 1 2 3; do
  widget edited "data: {size: $size}" | converge -n team --token-file tokens/editor
done
setpoint rollback -n team widget/edited --to 2 --wait
for value in first second; do
  echo "{apiVersion: v1, kind: Secret, metadata: {name: rotated}, stringData: {key: $value}}" | submit -n team
done
setpoint get -n team secret/rotated --reveal

# A resource that is gone, and one that has been moved.
widget gone '' | converge
setpoint delete widget/gone
widget before-move '' | converge
setpoint move widget/before-move moved

# Adopted.
crate adopted 'name: adopted, material: elm' 'deletionPolicy: Orphan' | converge
setpoint delete crate/adopted
crate adopted 'name: adopted, material: elm' '' 'annotations: {setpoint.dev/external-name: adopted}' | converge --adopt

# Parked as AlreadyExists, and as Missing.
widget taken '' 'deletionPolicy: Orphan' | converge
setpoint delete widget/taken
widget taken 'data: {mine: true}' | submit
await Synced=False widget/taken
crate missing 'name: missing, material: ash' 'ifMissing: Hold' | converge
rm yard/missing.json
await Synced=False crate/missing

# Drifted, with policies that leave it so.
crate drifted 'name: drifted, material: ash, note: declared' 'managementPolicies: [Observe, Create, Delete]' | converge
by_hand drifted s/declared/by-hand/
await UpToDate=False crate/drifted

# Paused, with an edit that waits. So is a composite, which is to gain a child.
widget paused 'data: {size: 1}' | converge
setpoint pause widget/paused
widget paused 'data: {size: 2}' | submit
shelf() { echo "{apiVersion: example.com/v1, kind: Shelf, metadata: {name: paused}, spec: {crates: [$1]}}"; }
shelf old | converge
setpoint pause shelf/paused
shelf 'old, new' | submit

# Deleting, and kept by a finalizer.
widget finalized '' '' 'finalizers: [example.com/keep]' | converge
setpoint delete widget/finalized --wait=false

# A freeze holds up a drift repair, a delete that has consent, and a create.
echo '{apiVersion: yard.terraform.setpoint.dev/v1, kind: ProviderConfig, metadata: {name: default},
  spec: {endpoint: yard}}' | submit -n frozen
crate repaired 'name: repaired, material: fir, note: declared' | converge -n frozen
crate deleting 'name: deleting, material: fir' | converge -n frozen
setpoint freeze -n frozen --reason 'until the upgrade is over'
by_hand repaired s/declared/by-hand/
setpoint delete -n frozen crate/deleting --delete-data --wait=false
widget unborn '' | submit -n frozen
await Synced=False -n frozen crate/repaired crate/deleting widget/unborn

# Let what the last steps have woken come to rest.
sleep 3
setpoint get all -A -o wide
