package locate

import (
	"fmt"
	"os"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// LockFile is the name of the file in which init records its choice of plugins.
const LockFile = ".terraform.lock.hcl"

// Locked is what a lock file says about one plugin.
type Locked struct {
	// Source is the plugin's address, as HOST/NAMESPACE/NAME.
	Source  string `hcl:"source,label"`
	Version string `hcl:"version"`
	// Hashes are those of the plugin's packages for any number of platforms.
	Hashes []string `hcl:"hashes,optional"`
	Rest   hcl.Body `hcl:",remain"`
}

// ReadLock returns the entries of a lock file by their sources. If the file cannot be read, the error wraps an
// *fs.PathError.
func ReadLock(path string) (map[string]Locked, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the lock file: %w", err)
	}
	var content struct {
		Providers []Locked `hcl:"provider,block"`
		Rest      hcl.Body `hcl:",remain"`
	}
	file, problems := hclsyntax.ParseConfig(text, path, hcl.InitialPos)
	if !problems.HasErrors() {
		problems = gohcl.DecodeBody(file.Body, nil, &content)
	}
	if problems.HasErrors() {
		return nil, fmt.Errorf("read the lock file: %w", problems)
	}
	entries := map[string]Locked{}
	for _, entry := range content.Providers {
		entries[entry.Source] = entry
	}
	return entries, nil
}
