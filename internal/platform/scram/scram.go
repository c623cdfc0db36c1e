// Package scram computes the verifiers that Postgres stores for passwords.
package scram

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/xdg-go/stringprep"
	"golang.org/x/text/unicode/norm"
)

// These are the server's own defaults.
const (
	DefaultIterations = 4096
	saltBytes         = 16
)

// New returns what the server stores for a password (RFC 5802). Sent in
// its place, it keeps the password out of the server's log.
func New(password string, iterations int) (string, error) {
	salt := make([]byte, saltBytes)
	_, _ = rand.Read(salt) // It never fails.
	return verifier(password, salt, iterations)
}

var verifierStart = regexp.MustCompile(`^SCRAM-SHA-256\$(\d+):([^$]+)\$`)

// Verifies reports whether the stored value is a SCRAM verifier of the password. It returns false for any other
// sort of hash, and for a verifier that would take too long to compute.
func Verifies(stored, password string) bool {
	const mostIterations = 1_000_000
	match := verifierStart.FindStringSubmatch(stored)
	if match == nil {
		return false
	}
	iterations, _ := strconv.Atoi(match[1]) // One that is too large counts as the largest.
	salt, err := base64.StdEncoding.DecodeString(match[2])
	if err != nil || iterations > mostIterations {
		return false
	}
	expected, err := verifier(password, salt, iterations)
	return err == nil && expected == stored
}

func verifier(password string, salt []byte, iterations int) (string, error) {
	salted, err := pbkdf2.Key(sha256.New, saslPrep(password), salt, iterations, sha256.Size)
	if err != nil {
		return "", fmt.Errorf("hash the password: %w", err)
	}
	key := func(name string) []byte {
		mac := hmac.New(sha256.New, salted)
		mac.Write([]byte(name))
		return mac.Sum(nil)
	}
	storedKey := sha256.Sum256(key("Client Key"))
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("SCRAM-SHA-256$%d:%s$%s:%s", iterations, encode(salt),
		encode(storedKey[:]), encode(key("Server Key"))), nil
}

// saslPrep normalises a password as Postgres and libpq do, which is not quite
// RFC 4013: they check the characters before normalising, and use a password
// that fails the check as it is.
func saslPrep(password string) string {
	const todoSoftHyphen = 0x1806 // In the RFC's table B.1, and missing from the library's.
	var mapped []rune
	for _, r := range password {
		if _, vanishes := stringprep.TableB1.Map(r); stringprep.TableC1_2.Contains(r) {
			mapped = append(mapped, ' ')
		} else if !vanishes && r != todoSoftHyphen {
			mapped = append(mapped, r)
		}
	}
	has := func(table stringprep.Set) bool { return slices.ContainsFunc(mapped, table.Contains) }
	if len(mapped) == 0 || slices.ContainsFunc(stringprep.SASLprep.Prohibits, has) {
		return password
	}
	rightToLeft, leftToRight := stringprep.TableD1, stringprep.TableD2
	if has(rightToLeft) &&
		(has(leftToRight) || !rightToLeft.Contains(mapped[0]) || !rightToLeft.Contains(mapped[len(mapped)-1])) {
		return password
	}
	return norm.NFKC.String(string(mapped))
}
