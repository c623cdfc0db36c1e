// Package folder manages an agent's data folder. That holds the agent's identity, its records of Pods, and
// the volumes, which the agent never removes.
package folder

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	identityFile = "agent.json"
	podsDir      = "pods"
	volumesDir   = "volumes"
)

// Folder is a data folder that this process has locked.
type Folder struct {
	// Agent is the random ID by which the server and Docker recognise the agent of this folder.
	Agent string

	path string
	lock *os.File
}

type identity struct {
	Agent string `json:"agent"`
	Node  string `json:"node"`
}

// Open locks a node's folder, and makes it if need be.
func Open(dir, node string) (*Folder, error) {
	f := &Folder{}
	if err := f.open(dir, node); err != nil {
		f.Close()
		return nil, fmt.Errorf("use the data folder %s: %w", dir, err)
	}
	return f, nil
}

func (f *Folder) open(dir, node string) (err error) {
	if f.path, err = filepath.Abs(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(f.path, 0o700); err != nil {
		return err
	}
	if f.lock, err = os.Open(f.path); err != nil {
		return err
	}
	if err := f.acquire(); err != nil {
		return err
	}
	if err := f.identify(node); err != nil {
		return err
	}
	return errors.Join(f.lock.Chmod(0o700), os.MkdirAll(f.Pods(), 0o700))
}

func (f *Folder) acquire() error {
	// A child that a killed agent had just forked holds the lock until its exec.
	const attempts, pause = 50, 10 * time.Millisecond
	for range attempts {
		if err := syscall.Flock(int(f.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		time.Sleep(pause)
	}
	return errors.New(
		"another agent is already running in it; stop that one, or give this one a name and a folder of its own")
}

func (f *Folder) identify(node string) error {
	path := filepath.Join(f.path, identityFile)
	var id identity
	err := ReadJSON(path, &id)
	if errors.Is(err, fs.ErrNotExist) {
		id = identity{Agent: strings.ToLower(rand.Text()), Node: node}
		if err = f.checkUnused(); err == nil {
			err = WriteJSON(path, id)
		}
	}
	if err == nil && id.Node != node {
		err = fmt.Errorf("it belongs to the node %q; run under that name, or in another folder", id.Node)
	}
	f.Agent = id.Agent
	return err
}

// checkUnused refuses a folder that holds other files, since the agent would change its mode and remove what
// is in pods/.
func (f *Folder) checkUnused() error {
	entries, err := os.ReadDir(f.path)
	for _, entry := range entries {
		if !slices.Contains([]string{"lost+found", volumesDir, identityFile + tempSuffix}, entry.Name()) {
			return fmt.Errorf("it holds %s, which no agent put there; name an empty folder", entry.Name())
		}
	}
	return err
}

// Close unlocks the folder.
func (f *Folder) Close() {
	if f.lock != nil {
		_ = f.lock.Close()
	}
}

// Pods returns the folder that has a folder for each Pod.
func (f *Folder) Pods() string { return filepath.Join(f.path, podsDir) }

// Volume returns the folder of a claim.
func (f *Folder) Volume(namespace, claim string) string {
	return filepath.Join(f.path, volumesDir, namespace, claim)
}

// MakeVolume creates the folder of a volume claim with the given mode, unless it exists.
func (f *Folder) MakeVolume(namespace, claim string, mode fs.FileMode) (made bool, err error) {
	if !IsName(namespace) || !IsName(claim) {
		return false, fmt.Errorf("%s/%s cannot name a folder", namespace, claim)
	}
	path := f.Volume(namespace, claim)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return false, err
	}
	if err := os.Mkdir(path, mode); errors.Is(err, fs.ErrExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, os.Chmod(path, mode) // The umask has narrowed it.
}

// Volumes returns the claims that have a folder, as NAMESPACE/CLAIM.
func (f *Folder) Volumes() []string {
	claims, _ := fs.Glob(os.DirFS(filepath.Join(f.path, volumesDir)), "[a-z0-9]*/[a-z0-9]*") // The pattern is well formed.
	return claims
}

// IsName reports whether text is safe to use as one element of a path.
func IsName(text string) bool {
	return text != "" && text != "." && text != ".." && !strings.Contains(text, "/")
}

// ReadJSON reads what WriteJSON wrote.
func ReadJSON(path string, v any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, v); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}

const tempSuffix = ".new"

// WriteJSON replaces the file at path atomically and durably. A path must have one writer at a time.
func WriteJSON(path string, v any) error {
	file, err := os.OpenFile(path+tempSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(v), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
