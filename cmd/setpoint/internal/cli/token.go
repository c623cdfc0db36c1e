package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/resource/limits"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

func newToken() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Create, list and revoke tokens",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("say what to do with tokens: create, list, revoke, reinstate or whoami")
		},
	}
	cmd.AddCommand(newTokenCreate(), newTokenList(), newTokenRevoke(), newTokenReinstate(), newTokenWhoami())
	return cmd
}

type tokenCreation struct {
	name, role, node, ttl  string
	email                  string
	kinds, rights, secrets []string
	allNamespaces          bool
}

func newTokenCreate() *cobra.Command {
	var c tokenCreation
	cmd := withServer(&cobra.Command{
		Use:   "create [NAME] --role ROLE",
		Short: "Create a token and print its secret",
		Long: `Create a token and print its secret, which is not shown again. NAME identifies the token's user
in the history and the audit log. The roles are:

  admin     can do everything except what workers do
  editor    changes resources, reveals Secrets and reads logs
  planner   reads, plans and makes dry runs
  viewer    reads, and sees no Secret's values
  revealer  reveals the Secrets that --secret names, and sees nothing else
  worker    is for "setpoint serve worker"
  node      is for the agent of the Node that --node names
  notifier  is for "setpoint serve notifier"

An editor, planner, viewer or revealer works in the namespaces that -n lists, or with -A in all.`,
		Example: `  setpoint token create alice --role editor -n payments,payments-staging
  setpoint token create ci --role planner -A --ttl 30d
  setpoint token create --role revealer -n payments --secret orders`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}, c.run)
	flags := cmd.Flags()
	flags.StringVar(&c.name, "name", "", "the same as the argument `NAME`")
	flags.StringVar(&c.role, "role", "", "the `ROLE`: "+choices(apiv1.Role_value))
	flags.BoolVarP(&c.allNamespaces, "all-namespaces", "A", false, "allow the token in every namespace")
	flags.StringSliceVar(&c.kinds, "kind", nil, "restrict the token to these `KINDS`")
	flags.StringSliceVar(&c.rights, "grant", nil,
		"extra `RIGHTS`, which otherwise only admins have: "+choices(apiv1.Right_value))
	flags.StringSliceVar(&c.secrets, "secret", nil, "for a revealer, the `NAMES` of its Secrets")
	flags.StringVar(&c.node, "node", "", "for a node, the `NAME` of its Node")
	flags.StringVar(&c.email, "for", "",
		"the `EMAIL` address of the person whom the token is for, so that they cannot approve their own changes with it")
	flags.StringVar(&c.ttl, "ttl", "90d", "how long the token is valid, as a `DURATION` such as 8h or 30d")
	return cmd
}

func (c *tokenCreation) run(ctx context.Context, in *invocation, args []string) error {
	token, err := c.token(in, args)
	if err != nil {
		return err
	}
	ttl, err := parseDuration("--ttl", c.ttl)
	if err != nil {
		return err
	}
	if err := in.connect(); err != nil {
		return err
	}
	response, err := in.client.CreateToken(ctx, &apiv1.CreateTokenRequest{Token: token, Ttl: durationpb.New(ttl)})
	if err != nil {
		return err
	}
	in.printNote("%s", output.TokenLine(response.GetToken()))
	in.printResult("%s", response.GetSecret())
	return nil
}

func (c *tokenCreation) token(in *invocation, args []string) (*apiv1.Token, error) {
	role, err := choose(apiv1.Role_value, "--role", c.role)
	if err != nil {
		return nil, err
	}
	t := &apiv1.Token{
		Name: c.name, Role: apiv1.Role(role), Kinds: c.kinds, Secrets: c.secrets, Node: c.node, Email: c.email,
	}
	if len(args) > 0 && c.name != "" {
		return nil, errors.New("the name is given twice; leave out --name")
	} else if len(args) > 0 {
		t.Name = args[0]
	}
	for _, name := range c.rights {
		right, err := choose(apiv1.Right_value, "--grant", name)
		if err != nil {
			return nil, err
		}
		t.Rights = append(t.Rights, apiv1.Right(right))
	}
	// An unset shell variable must not make a token wider than was meant.
	if in.given("kind") && len(c.kinds) == 0 {
		return nil, errors.New("--kind is empty; name kinds, or leave it out for all")
	}
	if in.given("for") && c.email == "" {
		return nil, errors.New("--for is empty; give an email address, or leave it out")
	}
	unscoped := slices.Contains([]apiv1.Role{
		apiv1.Role_ROLE_ADMIN, apiv1.Role_ROLE_WORKER, apiv1.Role_ROLE_NODE, apiv1.Role_ROLE_NOTIFIER,
	}, t.GetRole())
	switch {
	case c.allNamespaces && in.given("namespace"):
		return nil, errors.New("-A is every namespace; leave out -n, or else -A")
	case in.given("namespace"):
		t.Namespaces = strings.Split(in.namespace, ",")
	case unscoped:
	case c.allNamespaces:
		t.Namespaces = []string{"*"}
	default:
		t.Namespaces = []string{in.namespaceOrDefault()}
	}
	return t, nil
}

// choices lists the values of an enum as users type them.
func choices(enum map[string]int32) string {
	names := slices.SortedFunc(maps.Keys(enum), func(a, b string) int { return int(enum[a] - enum[b]) })[1:]
	for i, name := range names {
		names[i] = output.EnumWord(name)
	}
	return strings.Join(names, ", ")
}

func choose(enum map[string]int32, flag, word string) (int32, error) {
	for name, value := range enum {
		if value != 0 && output.EnumWord(name) == strings.ToLower(word) {
			return value, nil
		}
	}
	return 0, fmt.Errorf("%s is %q; choose one of %s", flag, word, choices(enum))
}

// parseDuration reads a duration, which may be a whole number of days.
func parseDuration(flag, text string) (time.Duration, error) {
	spelled := text
	if digits, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(digits, 10, 16); err == nil {
			spelled = fmt.Sprint(24*days, "h")
		}
	}
	span, err := time.ParseDuration(spelled)
	if err != nil || span <= 0 {
		return 0, fmt.Errorf("%s is %q; it takes a duration such as 45m, 8h or 30d", flag, text)
	}
	return span, nil
}

func newTokenList() *cobra.Command {
	var format dataFormat
	var all bool
	cmd := withServer(&cobra.Command{
		Use: "list", Short: "List the active and suspended tokens", Args: cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, in *invocation, _ []string) error {
		encode, err := format.encoder()
		if err != nil {
			return err
		}
		tokens, err := listTokens(ctx, in)
		tokens = slices.DeleteFunc(tokens, func(t output.Token) bool {
			inactive := t.State != output.TokenActive && t.State != output.TokenSuspended
			elsewhere := in.namespace != "" && !slices.Contains(t.Namespaces, in.namespace)
			return inactive && !all || elsewhere
		})
		switch {
		case err != nil:
			return err
		case encode != nil:
			return encode.Typed(in.stdout, output.List(tokens))
		case len(tokens) == 0:
			in.printNote("No tokens found.")
			return nil
		default:
			return output.TokenTable(in.stdout, tokens)
		}
	})
	cmd.Flags().BoolVar(&all, "all", false, "also show those that have expired or were revoked")
	format.register(cmd)
	return cmd
}

func listTokens(ctx context.Context, in *invocation) (tokens []output.Token, err error) {
	if err := in.connect(); err != nil {
		return nil, err
	}
	for request := (&apiv1.ListTokensRequest{PageSize: limits.PageSize}); ; {
		page, err := in.client.ListTokens(ctx, request)
		for _, t := range page.GetTokens() {
			tokens = append(tokens, output.TokenOf(t))
		}
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			return tokens, err
		}
	}
}

func newTokenRevoke() *cobra.Command {
	return withServer(&cobra.Command{
		Use: "revoke NAME...", Short: "Revoke tokens on every replica", Args: cobra.MinimumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, in *invocation, names []string) error {
		if err := in.connect(); err != nil {
			return err
		}
		for _, name := range names {
			response, err := in.client.RevokeToken(ctx, &apiv1.RevokeTokenRequest{Name: name})
			if err != nil {
				return err
			}
			in.printResult("token/%s revoked", response.GetToken().GetName())
		}
		return nil
	})
}

func newTokenReinstate() *cobra.Command {
	return withServer(&cobra.Command{
		Use: "reinstate NAME...", Short: "Reactivate tokens that a restore has suspended",
		Args: cobra.MinimumNArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, in *invocation, names []string) error {
		if err := in.connect(); err != nil {
			return err
		}
		// Each call waits a second for the other replicas, so they run together.
		var calls errgroup.Group
		calls.SetLimit(100)
		failures := make([]error, len(names))
		for i, name := range names {
			calls.Go(func() error {
				_, failures[i] = in.client.ReinstateToken(ctx, &apiv1.ReinstateTokenRequest{Name: name})
				return failures[i]
			})
		}
		err := calls.Wait()
		for i, name := range names {
			if failures[i] == nil {
				in.printResult("token/%s reinstated", name)
			}
		}
		return err
	})
}

func newTokenWhoami() *cobra.Command {
	var format dataFormat
	cmd := withServer(&cobra.Command{
		Use: "whoami", Short: "Show who you are to the server, and what you may do", Args: cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, in *invocation, _ []string) error {
		encode, err := format.encoder()
		if err != nil {
			return err
		}
		if err := in.connect(); err != nil {
			return err
		}
		response, err := in.client.GetCaller(ctx, &apiv1.GetCallerRequest{})
		if err != nil {
			return err
		} else if encode != nil {
			return encode.Typed(in.stdout, output.CallerOf(response))
		}
		in.printResult("%s", output.CallerText(response))
		return nil
	})
	format.register(cmd)
	return cmd
}
