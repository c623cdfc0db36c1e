package setup

import (
	"crypto/tls"
	"crypto/x509"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// provided returns the text of each file in dir after a run at the time now.
func provided(t *testing.T, dir string, now time.Time) map[string]string {
	t.Helper()
	check(t, provide(dir, now))
	files := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		check(t, err)
		if info.Mode().Perm()&0o007 != 0 {
			t.Errorf("%s has the mode %s", path, info.Mode())
		}
		text, err := os.ReadFile(filepath.Join(dir, path))
		files[path] = string(text)
		return err
	}))
	return files
}

func verify(files map[string]string, folder string, options x509.VerifyOptions) error {
	pair, err := tls.X509KeyPair([]byte(files[folder+"/tls.crt"]), []byte(files[folder+"/tls.key"]))
	if err != nil {
		return err
	}
	options.Roots = x509.NewCertPool()
	options.Roots.AppendCertsFromPEM([]byte(files["cli/ca.crt"]))
	_, err = pair.Leaf.Verify(options)
	return err
}

func TestEachServiceSeesOnlyTheSecretsThatItNeeds(t *testing.T) {
	files := provided(t, t.TempDir(), time.Now())
	got := map[string][]string{}
	for original, value := range files {
		name, inVault := strings.CutPrefix(original, "vault/")
		if !inVault {
			continue
		}
		// The authority's file begins with its key, and any other has one line.
		lines := strings.Fields(strings.TrimPrefix(value, "-----BEGIN PRIVATE KEY-----"))
		got[name] = nil
		for path, text := range files {
			if path != original && strings.Contains(text, lines[0]) {
				got[name] = append(got[name], filepath.Dir(path))
			}
		}
		slices.Sort(got[name])
	}
	want := map[string][]string{
		"ca.pem": nil, "seal-key": {"state"},
		"console-session-key": {"console"},
		"admin-token":         {"cli", "state"}, "worker-token": {"state", "worker"},
		"provider-token":    {"provider", "worker"},
		"notifier-token":    {"notifier", "state"},
		"postgres-password": {"postgres", "state"}, "nats-password": {"nats", "state", "worker"},
		"grafana-password":             {"cli", "grafana"},
		"playground-postgres-password": {"cli", "playground-postgres"}, "playground-login-password": {"cli"},
		"playground-nats-token": {"cli", "playground-nats"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("who can read what (-want +got):\n%s", diff)
	}
}

func TestOnlyAWorkersCertificateIsGoodForAClient(t *testing.T) {
	files := provided(t, t.TempDir(), time.Now())
	for path := range files {
		if folder, ok := strings.CutSuffix(path, "/tls.crt"); ok {
			check(t, verify(files, folder, x509.VerifyOptions{DNSName: folder}))
			err := verify(files, folder, x509.VerifyOptions{KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
			if (err == nil) != (folder == "worker") {
				t.Errorf("%s as a client: %v", folder, err)
			}
		}
	}
}

func TestALaterStartChangesNothingButOldCertificates(t *testing.T) {
	dir := t.TempDir()
	now := time.Now()
	first := provided(t, dir, now)
	if diff := cmp.Diff(first, provided(t, dir, now.Add(year-time.Hour))); diff != "" {
		t.Errorf("within a year (-first +later):\n%s", diff)
	}
	later := provided(t, dir, now.Add(year+time.Hour))
	for path, text := range later {
		if changed := text != first[path]; changed != strings.HasSuffix(path, "/tls.crt") {
			t.Errorf("after a year, %s changed: %t", path, changed)
		}
	}
	check(t, verify(later, "state", x509.VerifyOptions{CurrentTime: now.Add(3 * year)}))
}

func TestWhatIsLostIsMadeAgain(t *testing.T) {
	for _, lost := range []string{"state", "state/tls.key", "state/tls.crt", "vault/ca.pem"} {
		t.Run(lost, func(t *testing.T) {
			dir := t.TempDir()
			first := provided(t, dir, time.Now())
			check(t, os.RemoveAll(filepath.Join(dir, lost)))
			later := provided(t, dir, time.Now())
			check(t, verify(later, "state", x509.VerifyOptions{DNSName: "127.0.0.1"}))
			if later["state/seal-key"] != first["state/seal-key"] {
				t.Error("the sealing key changed")
			}
		})
	}
}

func TestALostVaultNeverReplacesTheSealingKey(t *testing.T) {
	dir := t.TempDir()
	key := provided(t, dir, time.Now())["state/seal-key"]
	check(t, os.RemoveAll(filepath.Join(dir, "vault")))
	for range 2 {
		if err := provide(dir, time.Now()); err == nil || !strings.Contains(err.Error(), "restore the vault") {
			t.Errorf("got %v", err)
		}
	}
	if now, _ := os.ReadFile(filepath.Join(dir, "state", "seal-key")); string(now) != key {
		t.Error("the sealing key changed")
	}
}

func TestKeysThatArePutInTheVaultReachTheStateService(t *testing.T) {
	dir := t.TempDir()
	old := provided(t, dir, time.Now())["state/seal-key"]
	fresh := strings.Repeat("n", 32)
	check(t, os.WriteFile(filepath.Join(dir, "vault", "earlier-seal-keys"), []byte(old), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "vault", "seal-key"), []byte(fresh), 0o600))
	if files := provided(t, dir, time.Now()); files["state/seal-key"] != fresh || files["state/earlier-seal-keys"] != old {
		t.Errorf("state has the key %q and the earlier keys %q", files["state/seal-key"], files["state/earlier-seal-keys"])
	}
}
