package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type rotateCommand struct {
	timeout time.Duration
}

func newRotatePassword() *cobra.Command {
	var r rotateCommand
	cmd := withServer(&cobra.Command{
		Use:   "rotate-password KIND/NAME",
		Short: "Replace a resource's generated password",
		Long: `Replace a resource's generated password. The command waits until the new password works, is in
the connection secret, and has reached the resources that use that secret. The old password stops working.`,
		Example:           "  setpoint rotate-password role/app",
		ValidArgsFunction: completeWith(oneResource(anyKind)),
	}, r.run)
	cmd.Flags().DurationVar(&r.timeout, "timeout", defaultTimeout, "how long to wait; 0 means no limit")
	return cmd
}

func (r *rotateCommand) run(ctx context.Context, in *invocation, args []string) error {
	ref, err := openOne(in, args)
	if err != nil {
		return err
	}
	response, err := in.client.RotatePassword(ctx, &apiv1.RotatePasswordRequest{Ref: ref})
	if err != nil {
		return err
	}
	rotated := response.GetResource()
	if _, err := awaitApplied(ctx, in, []*apiv1.Result{{Resource: rotated}}, r.timeout); err != nil {
		return fmt.Errorf("%w\nthe rotation stays in place, and Setpoint finishes it when it can", err)
	}
	in.printResult("%s password rotated", manifest.FullName(rotated))
	secret := gjson.Get(rotated.GetSpec(), "writeConnectionSecretToRef.name")
	if !secret.Exists() {
		in.printNote("warning: no Secret has the new password; set spec.writeConnectionSecretToRef to publish it")
		return nil
	}
	warnOfPods(ctx, in, &apiv1.ResourceRef{
		Kind: "secret", Namespace: rotated.GetMetadata().GetNamespace(), Name: secret.String(),
	})
	return nil
}

// warnOfPods warns about the Pods that use a Secret, because a process keeps the values that it was started with.
func warnOfPods(ctx context.Context, in *invocation, secret *apiv1.ResourceRef) {
	// Ignore an error: the rotation has succeeded even if the token cannot see the Secret's users.
	related, _ := in.client.ListRelations(ctx, &apiv1.ListRelationsRequest{Ref: secret})
	pods := slices.DeleteFunc(related.GetUsedBy(), func(r *apiv1.Resource) bool { return !isPod(r) })
	if len(pods) > 0 {
		in.printNote("warning: these Pods keep the old password until they are replaced, "+
			"which `setpoint delete` does for a Pod that has an owner: %s",
			strings.Join(displayNames(pods), " "))
	}
}
