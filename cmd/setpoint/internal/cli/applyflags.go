package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/internal/resource/limits"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// applyFlags say what an apply asks for. plan shares them, and a saved plan fixes them.
type applyFlags struct {
	files                            fileFlags
	set                              string
	maxDeletes                       int32
	adopt, atomic, prune, deleteData bool
	maxDeletesGiven                  bool
}

func (a *applyFlags) register(cmd *cobra.Command) {
	a.files.register(cmd)
	cmd.Flags().BoolVar(&a.adopt, "adopt", false, "take over things that exist already")
	cmd.Flags().BoolVar(&a.atomic, "atomic", true, "store all or nothing; --atomic=false takes any number of resources, in batches")
	cmd.Flags().StringVar(&a.set, "set", "", "make the resources members of the set of this `NAME` in the namespace of -n")
	cmd.Flags().BoolVar(&a.prune, "prune", false, "delete the members of the set that the input leaves out")
	cmd.Flags().Int32Var(&a.maxDeletes, "max-deletes", 10,
		"refuse to prune more than `N` resources, and hold a definition's deletes of children past that")
	registerDeleteData(cmd, &a.deleteData)
}

// registerDeleteData adds --delete-data to a command that changes resources.
func registerDeleteData(cmd *cobra.Command, deleteData *bool) {
	cmd.Flags().BoolVar(deleteData, "delete-data", false,
		"consent to the trims, replacements and deletes that this causes, which destroy data")
}

func (a *applyFlags) check(in *invocation, args []string) error {
	switch {
	case len(args) > 0:
		return fmt.Errorf("%s takes no arguments; write -f %s", in.command.Name(), strings.Join(args, " -f "))
	case len(a.files.paths) == 0:
		return fmt.Errorf("say what to %s: -f FILE, -f DIR, or -f - for standard input", in.command.Name())
	case a.set == "" && in.given("set"):
		return errors.New("--set is empty; give the name of the set")
	case a.prune && a.set == "":
		return errors.New("--prune needs --set NAME, which says whose members may be deleted")
	case a.prune && !a.atomic:
		return errors.New("--prune cannot go with --atomic=false, since each batch would prune the others; leave out one of them")
	case in.given("max-deletes") && !a.atomic:
		return errors.New("--max-deletes cannot go with --atomic=false, since each batch would get the whole limit")
	case a.maxDeletes < 0:
		return fmt.Errorf("--max-deletes is %d; give 0 or more", a.maxDeletes)
	default:
		return nil
	}
}

// open reads the manifests and then connects. Input without resources is an
// error, so that a generator which failed cannot prune a whole set.
func (a *applyFlags) open(in *invocation, args []string) ([]input.Document, error) {
	if err := a.check(in, args); err != nil {
		return nil, err
	}
	a.maxDeletesGiven = in.given("max-deletes")
	documents, err := a.files.read(in, a.atomic)
	if errors.Is(err, input.ErrNoResources) && a.prune {
		return nil, fmt.Errorf(`%w, and --prune refuses empty input; to remove a whole set, use "setpoint delete"`, err)
	} else if err != nil {
		return nil, err
	}
	return documents, in.connect()
}

func (a *applyFlags) request(in *invocation, batch []input.Document) *apiv1.ApplyRequest {
	request := &apiv1.ApplyRequest{Resources: input.Resources(batch), Adopt: a.adopt, AllowMissing: true, DeleteData: a.deleteData}
	if a.set != "" {
		request.Set = &apiv1.ApplySet{Name: a.set, Namespace: in.chosenNamespace(), Prune: a.prune}
	}
	if a.prune || a.maxDeletesGiven {
		request.Set = cmp.Or(request.GetSet(), &apiv1.ApplySet{})
		request.Set.MaxDeletes = new(a.maxDeletes)
	}
	return request
}

// batches splits documents into requests. Those of an apply that is not atomic
// stay well below the limits, so that other people's edits get a turn.
func (a *applyFlags) batches(documents []input.Document) [][]input.Document {
	if a.atomic {
		return [][]input.Document{documents}
	}
	const resources, bytes = limits.RequestResources / 10, limits.RequestBytes / 4
	var batches [][]input.Document
	start, total := 0, 0
	for i, d := range documents {
		size := proto.Size(d.Resource)
		if i-start == resources || i > start && total+size > bytes {
			batches, start, total = append(batches, documents[start:i]), i, 0
		}
		total += size
	}
	return append(batches, documents[start:])
}
