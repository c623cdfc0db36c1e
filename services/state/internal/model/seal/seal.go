// Package seal encrypts secrets for the store, with keys that are kept outside it.
//
// A sealed value consists of a format byte, the key's id, a nonce and AES-256-GCM ciphertext. It can be opened only
// with the UID of the resource that it was sealed for.
package seal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"
)

const (
	format = 1
	// MinKeyBytes is the least key material that is accepted.
	MinKeyBytes = 32
	idBytes     = 8
	subkeyBytes = 32
)

// Ring holds the keys that a process was given. The store decides which of them is used for sealing, so that all
// replicas switch in one commit.
type Ring struct {
	keys []key
}

type key struct {
	id     string
	aead   cipher.AEAD
	header []byte
	// macs is a pool of HMACs with the digest key, because setting one up costs as much as computing a digest.
	macs *sync.Pool
}

// NewRing derives keys from random material, such as 32 bytes in base64.
func NewRing(newest string, earlier ...string) (*Ring, error) {
	r := &Ring{}
	for _, material := range append([]string{newest}, earlier...) {
		k, err := derive(material)
		if err != nil {
			return nil, err
		}
		r.keys = append(r.keys, k)
	}
	return r, nil
}

func derive(material string) (key, error) {
	if len(material) < MinKeyBytes {
		return key{}, fmt.Errorf("the sealing key has %d characters and needs at least %d; "+
			"make one with: openssl rand -base64 32", len(material), MinKeyBytes)
	}
	derived, err := hkdf.Key(sha256.New, []byte(material), nil, "setpoint seal v1", 2*subkeyBytes+idBytes)
	if err != nil {
		return key{}, err
	}
	block, err := aes.NewCipher(derived[:subkeyBytes])
	if err != nil {
		return key{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	id := derived[2*subkeyBytes:]
	macs := &sync.Pool{New: func() any { return hmac.New(sha256.New, derived[subkeyBytes:2*subkeyBytes]) }}
	return key{id: hex.EncodeToString(id), aead: aead, header: append([]byte{format}, id...), macs: macs}, err
}

// Newest returns the id of the key that a new store starts with, and that a rotation switches to.
func (r *Ring) Newest() string { return r.keys[0].id }

// IDs returns the ids of the keys. An id reveals nothing about its key.
func (r *Ring) IDs() []string {
	ids := make([]string, len(r.keys))
	for i, k := range r.keys {
		ids[i] = k.id
	}
	return ids
}

// Has reports whether the ring holds the key with an id.
func (r *Ring) Has(id string) bool {
	return slices.ContainsFunc(r.keys, func(k key) bool { return k.id == id })
}

func (r *Ring) key(id string) (key, error) {
	for _, k := range r.keys {
		if k.id == id {
			return k, nil
		}
	}
	return key{}, fmt.Errorf("it needs another key (id %s)", id)
}

// KeyOf returns the id of the key that sealed a value, or "" for no value.
func KeyOf(sealed []byte) string {
	if len(sealed) == 0 {
		return ""
	}
	return hex.EncodeToString(sealed[1:min(len(sealed), 1+idBytes)])
}

// Seal encrypts a message for the resource with that UID. It returns nil for an empty message.
func (r *Ring) Seal(keyID, uid string, m proto.Message) ([]byte, error) {
	plain, err := proto.Marshal(m)
	if err != nil || len(plain) == 0 {
		return nil, err
	}
	return r.seal(keyID, uid, plain)
}

func (r *Ring) seal(keyID, uid string, plain []byte) ([]byte, error) {
	k, err := r.key(keyID)
	if err != nil {
		return nil, fmt.Errorf("seal a value: %w", err)
	}
	return k.aead.Seal(bytes.Clone(k.header), nil, plain, []byte(uid)), nil
}

// Open is the inverse of Seal.
func (r *Ring) Open(uid string, sealed []byte, into proto.Message) error {
	if len(sealed) == 0 {
		return nil
	}
	plain, err := r.open(uid, sealed)
	if err != nil {
		return err
	}
	return proto.Unmarshal(plain, into)
}

func (r *Ring) open(uid string, sealed []byte) ([]byte, error) {
	k, err := r.key(KeyOf(sealed))
	if err != nil {
		return nil, fmt.Errorf("open a sealed value: %w", err)
	}
	if sealed[0] != format {
		return nil, fmt.Errorf("open a sealed value: its format %d is unknown", sealed[0])
	}
	plain, err := k.aead.Open(nil, nil, sealed[len(k.header):], []byte(uid))
	if err != nil {
		return nil, fmt.Errorf("open a sealed value: %w", err)
	}
	return plain, nil
}

// Reseal returns a sealed value encrypted with another key.
func (r *Ring) Reseal(keyID, uid string, sealed []byte) ([]byte, error) {
	plain, err := r.open(uid, sealed)
	if err != nil {
		return nil, err
	}
	return r.seal(keyID, uid, plain)
}

// Digest returns a fingerprint of a message that may contain secrets. Without a key, it does not help to guess them.
// It has one part for each key, so compare digests with SameDigest.
func (r *Ring) Digest(m proto.Message) ([]byte, error) {
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	if err != nil {
		return nil, err
	}
	var digest []byte
	for _, k := range r.keys {
		mac, _ := k.macs.Get().(hash.Hash)
		mac.Reset()
		mac.Write([]byte(m.ProtoReflect().Descriptor().FullName()))
		mac.Write(encoded)
		digest = mac.Sum(digest)
		k.macs.Put(mac)
	}
	return digest, nil
}

// SameDigest reports whether two digests are of the same message, provided that their rings share a key. The rings
// may differ, because a request may be retried on a replica that is further along in a key rotation.
func SameDigest(a, b []byte) bool {
	for ours := range slices.Chunk(a, sha256.Size) {
		for theirs := range slices.Chunk(b, sha256.Size) {
			if bytes.Equal(ours, theirs) {
				return true
			}
		}
	}
	return false
}
