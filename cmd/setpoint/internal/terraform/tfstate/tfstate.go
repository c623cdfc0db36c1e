// Package tfstate reads and writes version 4 of the state format of Terraform and OpenTofu.
package tfstate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
)

const (
	// Version is the only version of the format that is read.
	Version = 4
	// MaxBytes limits the size of a state.
	MaxBytes = 256 << 20
)

// The modes of a Resource.
const (
	Managed = "managed"
	Data    = "data"
)

// File is a state.
type File struct {
	Version          int                        `json:"version"`
	TerraformVersion string                     `json:"terraform_version"`
	Serial           uint64                     `json:"serial"`
	Lineage          string                     `json:"lineage"`
	Outputs          map[string]json.RawMessage `json:"outputs"`
	Resources        []*Resource                `json:"resources"`
}

// Resource is a resource or data block in one instance of a module.
type Resource struct {
	Module    string      `json:"module,omitempty"`
	Mode      string      `json:"mode"`
	Type      string      `json:"type"`
	Name      string      `json:"name"`
	Provider  string      `json:"provider,omitempty"`
	Instances []*Instance `json:"instances"`

	// Path is Module, parsed.
	Path ModulePath `json:"-"`
}

// Instance is one external resource.
type Instance struct {
	exchange.State
	// Key is nil, an int for count, or a string for for_each.
	Key any `json:"index_key,omitempty"`
	// Status is "tainted" if the instance is to be replaced. Deposed is set for one that has been replaced and is still
	// to be destroyed.
	Status  string `json:"status,omitempty"`
	Deposed string `json:"deposed,omitempty"`
	// OwnProvider overrides the resource's provider, if that has for_each.
	OwnProvider string                `json:"provider,omitempty"`
	Sensitive   [][]exchange.PathStep `json:"sensitive_attributes"`
	Flat        map[string]string     `json:"attributes_flat,omitempty"`
	// Dependencies has the Block addresses of all that it depends on, directly or not.
	Dependencies []string `json:"dependencies,omitempty"`

	Resource *Resource `json:"-"`
	Provider Provider  `json:"-"`
}

// Read reads and checks a state, as `state pull` prints it.
func Read(r io.Reader) (*File, error) { return read(r, MaxBytes) }

func read(r io.Reader, maxBytes int) (*File, error) {
	raw, err := io.ReadAll(io.LimitReader(r, int64(maxBytes)+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > maxBytes {
		return nil, fmt.Errorf("it is past the limit of %d MiB; split the state", maxBytes>>20)
	}
	// PowerShell writes redirected output as UTF-16.
	if raw, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), raw); err != nil {
		return nil, err
	}
	if err := checkFormat(raw); err != nil {
		return nil, err
	}
	f := &File{}
	if err := json.Unmarshal(raw, f); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	if err := f.link(); err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	return f, nil
}

// checkFormat says what a file is, if it is not a state that can be read.
func checkFormat(raw []byte) error {
	var head struct {
		Version    *int   `json:"version"`
		Encryption string `json:"encryption_version"`
		Shown      string `json:"format_version"`
		Backend    any    `json:"backend"`
	}
	const pull = "use what `tofu state pull` or `terraform state pull` prints"
	err := json.Unmarshal(raw, &head)
	syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
	switch {
	case len(bytes.TrimSpace(raw)) == 0:
		return errors.New("it is empty; " + pull + ", in a folder that has a state")
	case isSyntax:
		// The error would quote a character, which may be part of a secret.
		return fmt.Errorf("it is damaged or cut off: it is not JSON at byte %d; %s", syntax.Offset, pull)
	case head.Encryption != "":
		return errors.New("it is encrypted; use what `tofu state pull` prints, which is not")
	case head.Shown != "":
		return errors.New("it is the output of `show -json`, which lacks the plugins' private data; " + pull)
	case head.Backend != nil:
		return errors.New("it has only the settings of a backend; " + pull)
	case err != nil || head.Version == nil:
		return errors.New("it is not a Terraform state; " + pull)
	case *head.Version > Version:
		return fmt.Errorf("it has version %d of the state format, which is newer than the %d that this release reads",
			*head.Version, Version)
	case *head.Version < Version:
		return fmt.Errorf("it has version %d of the state format; apply it once with Terraform 0.13 or later", *head.Version)
	default:
		return nil
	}
}

// link parses the addresses in a state, and checks that no two instances have the same one.
func (f *File) link() (err error) {
	seen := map[string]bool{}
	for n, r := range f.Resources {
		if r == nil || r.Mode != Managed && r.Mode != Data ||
			!hclsyntax.ValidIdentifier(r.Type) || !hclsyntax.ValidIdentifier(r.Name) {
			return fmt.Errorf("its resource %d lacks a valid mode, type or name", n+1)
		}
		if r.Path, err = parseModule(r.Module); err != nil {
			return fmt.Errorf("%s: %w", r.Local(), err)
		}
		for _, i := range r.Instances {
			if i == nil {
				return errors.New(r.Address() + " has an instance that is null")
			}
			if err := i.link(r); err != nil {
				return fmt.Errorf("%s: %w", r.Address(), err)
			}
			id := i.Address() + " " + i.Deposed
			if seen[id] {
				return errors.New("it has " + i.Address() + " twice")
			}
			seen[id] = true
		}
	}
	return nil
}

func (i *Instance) link(r *Resource) (err error) {
	i.Resource = r
	switch key := i.Key.(type) {
	case nil, string:
	case float64:
		const maxCount = 1 << 20
		if i.Key = int(key); key < 0 || key > maxCount || key != float64(int(key)) {
			return fmt.Errorf("%v is not an index", key)
		}
	default:
		return errors.New("the key of an instance must be a number or a string")
	}
	switch {
	case i.Flat != nil && len(i.Attributes) == 0:
		return errors.New("its attributes are in the flat form of Terraform 0.11; run `apply -refresh-only` first")
	case !bytes.HasPrefix(i.Attributes, []byte("{")):
		return errors.New("it has no attributes")
	case i.OwnProvider != "":
		i.Provider, err = parseProvider(i.OwnProvider)
	default:
		i.Provider, err = parseProvider(r.Provider)
	}
	return err
}
