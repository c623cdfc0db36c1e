package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// These arguments select several kinds.
const (
	managedKinds = "managed"
	allKinds     = "all"
)

// fileFlags are the flags that name manifest files.
type fileFlags struct {
	paths     []string
	recursive bool
}

func (f *fileFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.paths, "filename", "f", nil,
		"a manifest `FILE`, a folder of them, or - for standard input; may be repeated")
	cmd.Flags().BoolVarP(&f.recursive, "recursive", "R", false, "also read subfolders")
}

func (f *fileFlags) read(in *invocation, atomic bool) ([]input.Document, error) {
	return input.Read(f.paths, input.Options{
		Recursive: f.recursive, Stdin: in.stdin, Namespace: in.namespace, DefaultNamespace: in.server.Namespace,
		Atomic:    atomic,
		CheckKind: in.kindChecker(),
	})
}

// selection holds the flags that, together with a command's arguments, select resources.
type selection struct {
	// reads says that the command only reads, so a kind alone selects all its resources. A command that changes
	// resources or waits for them requires an explicit --all.
	reads bool
	// takesAllKinds lets "all" select every kind, as it always does for a command that only reads.
	takesAllKinds bool

	files          fileFlags
	labels, fields string
	all            bool
	allNamespaces  bool
}

func (s *selection) register(cmd *cobra.Command) {
	s.files.register(cmd)
	cmd.Flags().StringVarP(&s.labels, "selector", "l", "",
		"select by labels, with a `SELECTOR` such as env=prod,tier!=web")
	cmd.Flags().StringVar(&s.fields, "field-selector", "",
		"select by metadata.name or metadata.namespace, with a `SELECTOR` such as metadata.name!=app")
	cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
	if !s.reads {
		cmd.Flags().BoolVar(&s.all, "all", false, "select every resource of the kind")
	}
}

// query is a parsed selection: resources by name, or selectors.
type query struct {
	refs []*apiv1.ResourceRef
	// documents is set, in the order of refs, if they came from files.
	documents []input.Document
	selectors []*apiv1.Selector
}

// open reads the arguments and then connects.
func (s *selection) open(in *invocation, args []string) (query, error) {
	q, err := s.parse(in, args)
	if err != nil {
		return query{}, err
	}
	return q, in.connect()
}

func (s *selection) narrowed() bool { return s.all || s.labels != "" || s.fields != "" }

// orManaged returns args, or "managed" if there are none and allowed is set.
func orManaged(args []string, allowed bool) []string {
	if len(args) == 0 && allowed {
		return []string{managedKinds}
	}
	return args
}

func (s *selection) parse(in *invocation, args []string) (query, error) {
	narrowed := s.narrowed()
	switch {
	case len(s.files.paths) > 0 && (len(args) > 0 || narrowed || s.allNamespaces):
		return query{}, errors.New("-f names the resources by itself; leave out the arguments, --all, -A and selectors")
	case len(s.files.paths) > 0:
		documents, err := s.files.read(in, false)
		q := query{documents: documents}
		for _, d := range documents {
			q.refs = append(q.refs, manifest.Ref(d.Resource))
		}
		return q, err
	case len(args) == 0:
		return query{}, errors.New(`say which resources: KIND/NAME, a KIND such as "managed", or -f FILE; ` +
			`"setpoint kinds" lists the kinds`)
	case len(args) == 1 && !strings.Contains(args[0], "/"):
		if !s.reads && !narrowed {
			return query{}, fmt.Errorf("say which: %s/NAME, -l SELECTOR, or --all", args[0])
		}
		return s.bySelector(in, args[0])
	case narrowed:
		return query{}, errors.New("a name cannot be combined with --all or a selector; leave out one of them")
	case s.allNamespaces:
		return query{}, errors.New("a name is looked up in one namespace; " +
			"use -n, or -A with --field-selector metadata.name=NAME")
	}
	refs, err := parseRefs(args, in.namespaceOrDefault())
	return query{refs: refs}, err
}

func (s *selection) bySelector(in *invocation, list string) (query, error) {
	kinds, err := splitKinds(list)
	var q query
	for _, kind := range kinds {
		selector := &apiv1.Selector{Kind: kind, Labels: s.labels, Fields: s.fields}
		if !s.allNamespaces {
			selector.Namespace = in.namespaceOrDefault()
		}
		if (s.reads || s.takesAllKinds) && strings.EqualFold(kind, allKinds) {
			selector.Kind = ""
		}
		q.selectors = append(q.selectors, selector)
	}
	return q, err
}

// splitKinds splits a list of kinds. It refuses an empty kind, which the server takes for all kinds, so that an
// unset shell variable cannot widen a delete.
func splitKinds(list string) ([]string, error) {
	kinds := strings.Split(list, ",")
	if slices.ContainsFunc(kinds, func(kind string) bool { return strings.TrimSpace(kind) == "" }) {
		return nil, fmt.Errorf(`%q has an empty kind; "setpoint kinds" lists the kinds`, list)
	}
	return kinds, nil
}

// parseRefs reads KIND/NAME... or KIND[,KIND] NAME...
func parseRefs(args []string, namespace string) ([]*apiv1.ResourceRef, error) {
	names := args
	if !strings.Contains(args[0], "/") {
		kinds, err := splitKinds(args[0])
		if err != nil {
			return nil, err
		}
		names = nil
		for _, kind := range kinds {
			for _, name := range args[1:] {
				names = append(names, kind+"/"+name)
			}
		}
	}
	var refs []*apiv1.ResourceRef
	seen := map[string]bool{}
	for _, text := range names {
		kind, name, _ := strings.Cut(text, "/")
		if kind == "" || name == "" || strings.Contains(name, "/") {
			return nil, fmt.Errorf("%q does not name a resource; write KIND/NAME for each, or one KIND and then names", text)
		}
		if !seen[text] {
			seen[text] = true
			refs = append(refs, &apiv1.ResourceRef{Kind: kind, Namespace: namespace, Name: name})
		}
	}
	return refs, nil
}

// openOne calls parseRef, and then connects.
func openOne(in *invocation, args []string) (*apiv1.ResourceRef, error) {
	ref, err := parseRef(args, in.namespaceOrDefault())
	if err != nil {
		return nil, err
	}
	return ref, in.connect()
}

// parseRef reads the arguments of a command that takes one resource.
func parseRef(args []string, namespace string) (*apiv1.ResourceRef, error) {
	if len(args) > 0 {
		if refs, err := parseRefs(args, namespace); err != nil {
			return nil, err
		} else if len(refs) == 1 {
			return refs[0], nil
		}
	}
	return nil, errors.New("name one resource, as KIND/NAME or KIND NAME")
}
