package importer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/terraform/tfconfig"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/terraform/tfstate"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/limits"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
	"github.com/setpoint/setpoint/services/providers/terraform/exchange"
)

// instance is an instance in the state, and the resource that it becomes.
type instance struct {
	*tfstate.Instance
	attributes map[string]any
	// kind is nil if the bridge does not serve its type. block is nil if no configuration has it.
	kind  *kind
	block *tfconfig.Block

	converted    exchange.Imported
	privateState []byte

	name string
	// existing is the resource that an earlier import has made of it, or nil.
	existing       *apiv1.Resource
	providerConfig *providerConfig

	// imported says that it gets a manifest. A data source does only if a reference leads to it.
	imported bool
	spec     map[string]any
	// secretValues are the values of its own Secret. sharesSecrets says that another refers to its connection secret.
	secretValues  map[string]string
	sharesSecrets bool
}

// builtInSource is the provider of terraform_data and terraform_remote_state, which is part of Terraform itself.
const builtInSource = "terraform.io/builtin/terraform"

// readInstances lists the instances of the state. It fails if the bridge lacks a plugin for any that is managed.
func (im *importer) readInstances(context.Context) error {
	missing := map[string][]string{}
	for _, r := range im.state.Resources {
		for _, stored := range r.Instances {
			if stored.Deposed != "" {
				im.note(stored.Address(), "it has the deposed object %s, which is not imported; let Terraform destroy that "+
					"before you use removed.tf, which would make it forget the object", stored.Deposed)
				continue
			}
			in := &instance{Instance: stored, kind: im.kinds.of(r), block: im.config.Resource(r)}
			if err := in.setAttributes(stored.Attributes); err != nil {
				return err
			}
			im.instances = append(im.instances, in)
			im.byAddress[r.Address()] = append(im.byAddress[r.Address()], in)
			im.byBlock[r.Block()] = append(im.byBlock[r.Block()], in)
			switch source := stored.Provider.Source; {
			case r.Mode == tfstate.Data:
			case source == builtInSource:
				im.note(r.Block(), "not imported, since it exists only in Terraform; its provisioners will not run again")
			case in.kind == nil && !slices.Contains(missing[source], r.Type):
				missing[source] = append(missing[source], r.Type)
			case in.kind != nil:
				im.include(in)
			}
		}
	}
	var lacking []string
	for _, source := range slices.Sorted(maps.Keys(missing)) {
		lacking = append(lacking, fmt.Sprintf("%s (%s)", source, strings.Join(missing[source], ", ")))
	}
	switch {
	case len(lacking) > 0:
		return fmt.Errorf("the state has types that no registered plugin serves: %s; give the bridge those plugins with "+
			"--plugin, or `setpoint dev` with --terraform-plugin; nothing was stored", strings.Join(lacking, ", "))
	case len(im.pending) == 0:
		return errors.New("the state has no resources to import")
	default:
		return nil
	}
}

func (in *instance) setAttributes(text []byte) error {
	v, err := jsondoc.ParseDepth(string(text), limits.Depth-2)
	if err != nil {
		return fmt.Errorf("read the attributes of %s: %w", in.Address(), err)
	}
	in.attributes, _ = v.(map[string]any)
	return nil
}

// include makes sure that an instance gets a manifest.
func (im *importer) include(in *instance) {
	if !in.imported {
		in.imported = true
		im.pending = append(im.pending, in)
	}
}

func (in *instance) isData() bool { return in.Resource.Mode == tfstate.Data }

func (in *instance) isTainted() bool { return in.Status == "tainted" }

// canBeImported is false for a data source that needs no ProviderConfig. Such a one reads files or runs programs, which
// it would not find on the bridge's host, or only computes.
func (in *instance) canBeImported() bool {
	return in.kind != nil && (!in.isData() || in.block != nil && !in.kind.ConfigOptional)
}

// isMarked reports whether the state marks the value at a path as sensitive.
func (in *instance) isMarked(steps []string) bool {
	return slices.ContainsFunc(in.Sensitive, func(marked []exchange.PathStep) bool {
		return len(marked) <= len(steps) && slices.EqualFunc(marked, steps[:len(marked)],
			func(a exchange.PathStep, b string) bool { return a.String() == b })
	})
}

// markedStrings returns the strings that the state marks as sensitive.
func (in *instance) markedStrings() (texts []string) {
	if len(in.Sensitive) == 0 {
		return nil
	}
	eachString(in.attributes, nil, func(steps []string, text string) {
		if text != "" && in.isMarked(steps) {
			texts = append(texts, text)
		}
	})
	return texts
}

// eachString visits the strings in a JSON value, whose path is steps.
func eachString(v any, steps []string, visit func(steps []string, text string)) {
	switch v := v.(type) {
	case string:
		visit(steps, v)
	case []any:
		for i, element := range v {
			eachString(element, below(steps, strconv.Itoa(i)), visit)
		}
	case map[string]any:
		for name, member := range v {
			eachString(member, below(steps, name), visit)
		}
	}
}

// below returns a new path with one more step.
func below(steps []string, step string) []string { return append(slices.Clip(steps), step) }

// containsSecret reports whether a value of an instance contains a password, or a secret that one of its dependencies
// has generated. The state marks most such values, but not those that have passed through nonsensitive, or that come
// from a variable that is not called sensitive.
func (im *importer) containsSecret(in *instance, text string) bool {
	if len(text) < exchange.MinSecretBytes {
		return false
	}
	return exchange.HasSecret(text, im.passwords) || slices.ContainsFunc(in.Dependencies, func(block string) bool {
		return exchange.HasSecret(text, im.generatedSecrets(block))
	})
}

// findPasswords collects the sensitive arguments that are named like credentials. It leaves out a short word such as
// "postgres", which other values have by chance.
func (im *importer) findPasswords(context.Context) error {
	const minWordBytes = 12
	for _, in := range im.pending {
		for _, m := range in.kind.Type.Members {
			text, _ := in.attributes[m.Name].(string)
			isWord := len(text) < minWordBytes && !strings.ContainsFunc(text, func(c rune) bool { return c < 'a' || c > 'z' })
			if m.Secret && m.Settable && text != "" && !isWord && credentialName.MatchString(m.Name) {
				im.passwords = append(im.passwords, text)
			}
		}
	}
	return nil
}

// generatedSecrets returns the sensitive outputs of a block's instances.
func (im *importer) generatedSecrets(block string) []string {
	secrets, known := im.generated[block]
	if known {
		return secrets
	}
	for _, in := range im.byBlock[block] {
		if in.kind == nil {
			continue
		}
		for _, m := range in.kind.Type.Members {
			if text, _ := in.attributes[m.Name].(string); m.Secret && !m.Settable && text != "" {
				secrets = append(secrets, text)
			}
		}
	}
	im.generated[block] = secrets
	return secrets
}
