package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/internal/resource/manifest"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// completer returns the words that may follow args. It returns none if it fails.
type completer func(ctx context.Context, in *invocation, args []string, typed string) []string

// completeWith returns a shell completion that offers the completer's words that start with the typed text.
func completeWith(offer completer) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), time.Second)
		defer cancel()
		in := &invocation{flags: serverFlagsOf(cmd), namespace: cmd.Flag("namespace").Value.String()}
		in.server, in.notFound = in.flags.find()
		directive := cobra.ShellCompDirectiveNoFileComp
		if in.connect() != nil {
			return nil, directive
		}
		defer in.disconnect()
		offers := slices.DeleteFunc(offer(ctx, in, args, typed),
			func(word string) bool { return !strings.HasPrefix(word, typed) })
		if slices.ContainsFunc(offers, func(word string) bool { return strings.HasSuffix(word, ".") }) {
			directive |= cobra.ShellCompDirectiveNoSpace // A field path continues after the dot.
		}
		slices.Sort(offers)
		return slices.Compact(offers), directive
	}
}

func anyKind(*apiv1.Kind) bool { return true }

// manyResources completes a selection.
func manyResources(ctx context.Context, in *invocation, args []string, typed string) []string {
	if len(args) == 0 || strings.Contains(args[0]+typed, "/") {
		return append(oneResource(anyKind)(ctx, in, nil, typed), managedKinds)
	}
	return oneResource(anyKind)(ctx, in, args[:1], typed)
}

// oneResource completes KIND/NAME or KIND NAME.
func oneResource(fits func(*apiv1.Kind) bool) completer {
	return func(ctx context.Context, in *invocation, args []string, typed string) []string {
		switch kind, _, slashed := strings.Cut(typed, "/"); {
		case len(args) == 0 && slashed:
			return namesOf(ctx, in, kind, kind+"/")
		case len(args) == 1 && !strings.Contains(args[0], "/"):
			return namesOf(ctx, in, args[0], "")
		default:
			return oneKind(fits)(ctx, in, args, typed)
		}
	}
}

// oneKind completes a kind. It adds the group if the kind is ambiguous without it, or if a dot was typed.
func oneKind(fits func(*apiv1.Kind) bool) completer {
	return func(ctx context.Context, in *invocation, args []string, typed string) []string {
		if len(args) > 0 {
			return nil
		}
		response, _ := in.client.ListKinds(ctx, &apiv1.ListKindsRequest{})
		sameName := map[string]int{}
		for _, k := range response.GetKinds() {
			sameName[k.GetKind()]++
		}
		var offers []string
		for _, k := range response.GetKinds() {
			switch {
			case !fits(k):
			case sameName[k.GetKind()] > 1 || strings.Contains(typed, "."):
				offers = append(offers, manifest.KindName(k.GetGroup(), k.GetKind()))
			default:
				offers = append(offers, strings.ToLower(k.GetKind()))
			}
		}
		return offers
	}
}

func namesOf(ctx context.Context, in *invocation, kind, prefix string) []string {
	var names []string
	for page, err := range in.client.Pages(ctx, &apiv1.Selector{Kind: kind, Namespace: in.namespaceOrDefault()}) {
		if err != nil {
			break // Offer the names that arrived before the error.
		}
		for _, r := range page.GetResources() {
			names = append(names, prefix+r.GetMetadata().GetName())
		}
	}
	return names
}

// configsOfKind offers the ProviderConfigs that the kind in args can use.
func configsOfKind(ctx context.Context, in *invocation, args []string, _ string) []string {
	if len(args) == 0 {
		return nil
	}
	response, _ := in.client.ListKinds(ctx, &apiv1.ListKindsRequest{Kind: args[0]})
	if len(response.GetKinds()) != 1 {
		return nil
	}
	return namesOf(ctx, in, manifest.KindName(response.GetKinds()[0].GetConfigGroup(), configKind), "")
}

// kindOrField completes KIND[.FIELD].
func kindOrField(ctx context.Context, in *invocation, args []string, typed string) []string {
	offers := oneKind(anyKind)(ctx, in, args, typed)
	parent := typed[:strings.LastIndex(typed, ".")+1]
	if parent == "" || len(args) > 0 {
		return offers
	}
	_, field, err := findField(ctx, in.client, parent)
	if err != nil {
		return offers
	}
	members := field.Members()
	if settings, ok := field.Settings(); ok {
		members = append(members, settings.Members()...)
	}
	for _, member := range members {
		if len(member.Members()) > 0 {
			member.Name += "."
		}
		offers = append(offers, parent+member.Name)
	}
	return offers
}
