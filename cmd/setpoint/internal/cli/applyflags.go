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

// applyFlags are the flags that apply and plan share. A saved plan includes their values.
type applyFlags struct {
	files                            fileFlags
	set                              string
	maxDeletes                       int32
	adopt, atomic, prune, deleteData bool
	maxDeletesGiven                  bool
}

func (a *applyFlags) register(cmd *cobra.Command) {
	a.files.register(cmd)
	cmd.Flags().BoolVar(&a.adopt, "adopt", false, "take over external resources that already exist")
	cmd.Flags().BoolVar(&a.atomic, "atomic", true,
		"apply all resources or none; --atomic=false applies any number, in batches")
	cmd.Flags().StringVar(&a.set, "set", "", "add the resources to the set with this `NAME`, in the namespace given by -n")
	cmd.Flags().BoolVar(&a.prune, "prune", false, "delete the members of the set that are not in the input")
	cmd.Flags().Int32Var(&a.maxDeletes, "max-deletes", 10,
		"refuse to prune more than `N` resources, and hold a definition's deletes of more than N children")
	registerDeleteData(cmd, &a.deleteData)
}

// registerDeleteData adds --delete-data to a command that changes resources.
func registerDeleteData(cmd *cobra.Command, deleteData *bool) {
	cmd.Flags().BoolVar(deleteData, "delete-data", false,
		"allow the updates, replacements and deletes that this command causes to destroy data")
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
		return errors.New("--prune needs --set NAME, which names the set whose members may be deleted")
	case a.prune && !a.atomic:
		return errors.New("--prune cannot be combined with --atomic=false, since each batch would prune the others; " +
			"leave out one of them")
	case in.given("max-deletes") && !a.atomic:
		return errors.New("--max-deletes cannot be combined with --atomic=false, since each batch would get the whole limit")
	case a.maxDeletes < 0:
		return fmt.Errorf("--max-deletes is %d; give 0 or more", a.maxDeletes)
	default:
		return nil
	}
}

// open reads the manifests and then connects. Input without resources is an error, so that a failed generator
// cannot cause a whole set to be pruned.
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
	request := &apiv1.ApplyRequest{
		Resources: input.Resources(batch), Adopt: a.adopt, AllowMissing: true, DeleteData: a.deleteData,
	}
	if a.set != "" {
		request.Set = &apiv1.ApplySet{Name: a.set, Namespace: in.chosenNamespace(), Prune: a.prune}
	}
	if a.prune || a.maxDeletesGiven {
		request.Set = cmp.Or(request.GetSet(), &apiv1.ApplySet{})
		request.Set.MaxDeletes = new(a.maxDeletes)
	}
	return request
}

// batches splits documents into requests. The batches of a non-atomic apply stay well below the limits, so that
// they do not delay other users' edits.
func (a *applyFlags) batches(documents []input.Document) [][]input.Document {
	if a.atomic {
		return [][]input.Document{documents}
	}
	const bytes = limits.RequestBytes / 4
	var batches [][]input.Document
	start, total := 0, 0
	for i, d := range documents {
		size := proto.Size(d.Resource)
		if i-start == batchResources || i > start && total+size > bytes {
			batches = append(batches, documents[start:i])
			start = i
			total = 0
		}
		total += size
	}
	return append(batches, documents[start:])
}
