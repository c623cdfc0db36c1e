package seal_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/setpoint/setpoint/services/state/internal/model/seal"
)

func newKey(t *testing.T, letters ...string) *seal.Ring {
	t.Helper()
	var keys []string
	for _, letter := range letters {
		keys = append(keys, strings.Repeat(letter, seal.MinKeyBytes))
	}
	key, err := seal.NewRing(keys[0], keys[1:]...)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func TestSealedValueOpensOnlyIfIntactAndWithItsKeyAndUID(t *testing.T) {
	key, secret := newKey(t, "a"), wrapperspb.String("hunter2")
	sealed, err := key.Seal(key.Newest(), "uid", secret)
	if err != nil || bytes.Contains(sealed, []byte("hunter2")) {
		t.Fatalf("got %q, %v", sealed, err)
	}
	if again, _ := key.Seal(key.Newest(), "uid", secret); bytes.Equal(again, sealed) {
		t.Error("equal values look equal when sealed")
	}
	var got wrapperspb.StringValue
	if err := newKey(t, "a").Open("uid", sealed, &got); err != nil || got.GetValue() != "hunter2" {
		t.Errorf("after a restart: got %q, %v", got.GetValue(), err)
	}
	if newKey(t, "b").Open("uid", sealed, &got) == nil || key.Open("another uid", sealed, &got) == nil {
		t.Error("it opened with another key, or for another resource")
	}
	for i := range sealed {
		damaged := bytes.Clone(sealed)
		damaged[i] ^= 1
		if key.Open("uid", damaged, &got) == nil || i > 0 && key.Open("uid", sealed[:i], &got) == nil {
			t.Errorf("it opened though damaged or cut at byte %d", i)
		}
	}
}

func TestShortKeyIsRefusedAndNotQuoted(t *testing.T) {
	if _, err := seal.NewRing("hunter2"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestDigestDependsOnKeyTypeAndContents(t *testing.T) {
	digest := func(letter string, m proto.Message) string {
		sum, err := newKey(t, letter).Digest(m)
		if err != nil {
			t.Fatal(err)
		}
		return string(sum)
	}
	want := digest("a", wrapperspb.String("x"))
	if digest("a", wrapperspb.String("x")) != want {
		t.Error("one message has two digests")
	}
	others := []string{
		digest("b", wrapperspb.String("x")),
		digest("a", wrapperspb.Bytes([]byte("x"))),
		digest("a", wrapperspb.String("y")),
	}
	if slices.Contains(others, want) {
		t.Error("another key, type or value gives the same digest")
	}
}

func TestResealedValueOpensWithTheNewKeyAlone(t *testing.T) {
	old, both := newKey(t, "a"), newKey(t, "b", "a")
	sealed, err := both.Seal(old.Newest(), "uid", wrapperspb.String("hunter2"))
	var got wrapperspb.StringValue
	if err != nil || old.Open("uid", sealed, &got) != nil {
		t.Fatalf("a ring with a newer key did not seal with the one that it was told to: %v", err)
	}
	if sealed, err = both.Reseal(both.Newest(), "uid", sealed); err != nil {
		t.Fatal(err)
	}
	err = newKey(t, "b").Open("uid", sealed, &got)
	if err != nil || got.GetValue() != "hunter2" || old.Open("uid", sealed, &got) == nil {
		t.Errorf("got %q, %v, or the old key still opens it", got.GetValue(), err)
	}
}
