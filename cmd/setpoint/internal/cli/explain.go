package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/fields"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type explainCommand struct{ recursive bool }

func newExplain() *cobra.Command {
	var e explainCommand
	cmd := withServer(&cobra.Command{
		Use:   "explain KIND[.FIELD]",
		Short: "Show the documentation of a kind or one of its fields",
		Example: `  setpoint explain role
  setpoint explain role.login
  setpoint explain role.postgres.setpoint.dev.status.atProvider
  setpoint explain database --recursive`,
		ValidArgsFunction: completeWith(kindOrField),
	}, e.run)
	cmd.Flags().BoolVar(&e.recursive, "recursive", false, "also list nested fields, without descriptions")
	return cmd
}

func (e *explainCommand) run(ctx context.Context, in *invocation, args []string) error {
	if len(args) != 1 {
		return errors.New(`name one kind or field, as in role or role.spec.forProvider; "setpoint kinds" lists the kinds`)
	}
	if err := in.connect(); err != nil {
		return err
	}
	kind, field, err := findField(ctx, in.client, args[0])
	if err != nil {
		return err
	}
	return output.Explanation(in.stdout, kind, field, e.recursive)
}

// findField parses KIND[.FIELD]. Both parts may contain dots, so the kind is the longest prefix that the server knows.
func findField(ctx context.Context, c *client.Client, text string) (*apiv1.Kind, fields.Field, error) {
	words := strings.Split(strings.TrimSuffix(text, "."), ".")
	for n := len(words); ; n-- {
		response, err := c.ListKinds(ctx, &apiv1.ListKindsRequest{Kind: strings.Join(words[:n], "."), IncludeSchemas: true})
		if unknown := errors.Is(err, client.ErrInvalid) || errors.Is(err, client.ErrNotFound); unknown && n > 1 {
			continue
		} else if err != nil {
			return nil, fields.Field{}, err
		}
		if len(response.GetKinds()) != 1 || strings.EqualFold(words[0], managedKinds) {
			return nil, fields.Field{}, fmt.Errorf(`%q does not start with one kind; "setpoint kinds" lists the kinds`, text)
		}
		kind := response.GetKinds()[0]
		field, err := fields.Of(kind)
		if err == nil {
			field, err = field.Find(words[n:]...)
		}
		if err != nil {
			return nil, fields.Field{}, fmt.Errorf("explain %s: %w", text, err)
		}
		return kind, field, nil
	}
}
