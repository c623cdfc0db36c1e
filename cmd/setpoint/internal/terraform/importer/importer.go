// Package importer registers the resources of a Terraform state as observers, and makes the manifests that take them
// over. It is a client of the API, and changes no external resource.
//
// Values always come from the state, so that the takeover changes nothing. The configuration only says which
// attributes to declare, and which of their values are references.
package importer

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/takeover"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/terraform/tfconfig"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/terraform/tfstate"
	"github.com/setpoint/setpoint/libs/client"
)

const (
	// AddressAnnotation has the Terraform address of an imported resource, and LineageLabel says which state it is from.
	AddressAnnotation = "terraform.setpoint.dev/address"
	LineageLabel      = "terraform.setpoint.dev/lineage"
)

type importer struct {
	client    *client.Client
	namespace string
	state     *tfstate.File
	// lineage is the value of LineageLabel.
	lineage string
	// config is nil if there is none, and so is evaluator.
	config    *tfconfig.Config
	evaluator *evaluator

	kinds     kinds
	instances []*instance
	// byAddress has the instances of each resource, and byBlock those of each block in all instances of its module.
	byAddress, byBlock map[string][]*instance
	placeholders       placeholders
	providerConfigs    []*providerConfig
	// generated caches generatedSecrets, and direct caches directDependencies.
	generated, direct map[string][]string
	// passwords has the credentials that were given to any instance.
	passwords []string
	// pending has the instances that are imported and have no manifest yet.
	pending []*instance
	notes   []string
}

// Import stores the observers for a state in a namespace. The configuration may be nil.
//
// It stores nothing unless the bridge can read every instance. After that it may be interrupted and repeated.
func Import(
	ctx context.Context, c *client.Client, namespace string, state *tfstate.File, config *tfconfig.Config,
) (*takeover.Result, error) {
	im := &importer{
		client: c, namespace: namespace, state: state, lineage: Lineage(state), config: config,
		byAddress: map[string][]*instance{}, byBlock: map[string][]*instance{},
		generated: map[string][]string{}, direct: map[string][]string{},
	}
	im.placeholders.instances = im.byAddress
	if config != nil {
		im.evaluator = newEvaluator(config, &im.placeholders)
		im.notes = slices.Clone(config.Notes)
	}
	for _, step := range []func(context.Context) error{
		im.findKinds, im.readInstances, im.convertAll, im.findPasswords,
		im.chooseProviderConfigs, im.convertWithConfigs, im.chooseNames,
	} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	// A reference to a data source adds that to the list.
	for i := 0; i < len(im.pending); i++ {
		im.declare(im.pending[i])
	}
	result := &takeover.Result{
		Files: im.files(), Kept: map[string]bool{}, Release: map[string]string{"removed.tf": im.removedBlocks()},
	}
	if err := im.noteLeftOver(ctx, result); err != nil {
		return nil, err
	}
	if err := im.store(ctx, result); err != nil {
		return nil, err
	}
	im.noteWhatIsLeftOut()
	slices.Sort(im.notes)
	result.Notes = slices.Compact(im.notes)
	return result, nil
}

// note adds a line to the notes. Those about all instances of a block name the block, and so appear once.
func (im *importer) note(address, format string, args ...any) {
	im.notes = append(im.notes, address+": "+fmt.Sprintf(format, args...))
}

func (im *importer) noteWhatIsLeftOut() {
	for _, in := range im.instances {
		if in.Resource.Mode == tfstate.Data && !in.imported {
			im.note(in.Resource.Block(), "not imported; the manifests have what was read from it as plain values")
		}
	}
	if len(im.state.Outputs) > 0 {
		im.note("output "+strings.Join(slices.Sorted(maps.Keys(im.state.Outputs)), ", "),
			"not imported; whatever reads these from the state must read the resources' status or Secrets instead")
	}
}

var plainLineage = regexp.MustCompile(`^[0-9a-f][0-9a-f-]{0,61}[0-9a-f]$`)

// Lineage returns the value of LineageLabel for a state. Its lineage is usually a UUID, and so can be used as it is.
func Lineage(state *tfstate.File) string {
	if plainLineage.MatchString(state.Lineage) {
		return state.Lineage
	}
	return digest(state.Lineage)
}

// digest returns a short text that is the same only for equal texts.
func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:4])
}
