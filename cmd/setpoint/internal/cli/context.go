package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/contexts"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/platform/replicas"
	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/internal/platform/setting"
)

func newContext() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "context",
		Short: "Manage the saved settings for servers, and switch between them",
		Long: `A context holds a server's address, a token, TLS settings and a namespace. Commands use the
current one unless --context, --server or SETPOINT_SERVER says otherwise.

Contexts are kept in setpoint/config.yaml in $XDG_CONFIG_HOME or ~/.config, or in the
file that SETPOINT_CONFIG names.`,
		Example: `  setpoint context set prod --server setpoint.example.com:7400 --token-file prod.token -n shop
  setpoint context use prod`,
		// Without these, a mistyped command would print help and exit 0.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newContextSet(), newContextUse(), newContextDelete(),
		&cobra.Command{Use: "list", Short: "List the contexts, without their tokens", Args: cobra.NoArgs, RunE: listContexts},
		&cobra.Command{
			Use: "current", Short: "Print the name of the current context", Args: cobra.NoArgs, RunE: printCurrentContext,
		})
	return cmd
}

// oneName is like cobra.ExactArgs(1), with an error that says what is missing.
func oneName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes the name of one context", cmd.CommandPath())
	}
	return nil
}

func newContextSet() *cobra.Command {
	flags := newServerFlags()
	var namespace string
	cmd := &cobra.Command{
		Use:   "set NAME",
		Short: "Create a context, or change its settings",
		Long: `Create a context, or change the settings that you pass. An empty value removes a setting.
Environment variables are not read. The first context becomes the current one.

A token belongs to one server, so changing --server removes it unless you pass a new one.`,
		Args: oneName, ValidArgsFunction: completeContext,
		RunE: func(cmd *cobra.Command, args []string) error {
			name := args[0]
			outcome := "configured"
			dropped := false
			if !regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.@:-]*$`).MatchString(name) {
				return fmt.Errorf("%q is not a valid context name; use letters, digits and the characters _.@:-", name)
			}
			err := contexts.Update(func(file *contexts.File) (err error) {
				c, exists := file.Contexts[name]
				if !exists {
					outcome = "created"
				}
				if len(file.Contexts) == 0 {
					file.Current = name
				}
				if cmd.Flags().Changed("namespace") {
					c.Namespace = namespace
				}
				dropped, err = flags.saveIn(&c)
				file.Contexts[name] = c
				return err
			})
			if err != nil {
				return err
			}
			if dropped {
				cmd.PrintErrln("warning: the token was for the earlier server, and has been dropped; " +
					"give one with --token or --token-file, or run setpoint login")
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "context/%s %s\n", name, outcome)
			return err
		},
	}
	cmd.Flags().AddFlagSet(flags.set)
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "", "the `NAMESPACE` that commands use when -n is not given")
	return cmd
}

// saveIn copies the flags that were given into c, and validates the result. It reports whether it removed the token.
func (s *serverFlags) saveIn(c *contexts.Context) (dropped bool, err error) {
	given := s.set.Changed
	switch {
	case s.token != "" && s.tokenFile != "":
		return false, errors.New("a context takes --token or --token-file, not both")
	case given("token") || given("token-file"):
		c.Token = strings.TrimSpace(s.token)
		c.TokenFile = s.tokenFile
		if c.Token != "" || c.TokenFile != "" || given("server") && s.server != c.Server {
			c.Session = ""
		}
	case given("server") && s.server != c.Server:
		dropped = c.Token != "" || c.TokenFile != "" || c.Session != ""
		c.Token, c.TokenFile, c.Session = "", "", ""
	}
	if given("server") {
		c.Server = s.server
	}
	if c.Server == "" {
		return false, errors.New("a context needs --server HOST:PORT")
	} else if _, err := replicas.Split(c.Server); err != nil {
		return false, err
	}
	s.overlay(&c.Client, given)
	if err := makePathsAbsolute(c); err != nil {
		return false, err
	}
	_, tokenErr := setting.Secret(given, "token", c.Token, c.TokenFile)
	_, tlsErr := secure.Settings{Client: c.Client}.Load(nil)
	return dropped, errors.Join(tokenErr, tlsErr)
}

// makePathsAbsolute prepares a context to be stored, because later commands may run in any folder.
func makePathsAbsolute(c *contexts.Context) (err error) {
	for _, file := range []*string{&c.TokenFile, &c.CAFile, &c.CertFile, &c.KeyFile} {
		if *file == "" {
			continue
		}
		if *file, err = filepath.Abs(*file); err != nil {
			return err
		}
	}
	return nil
}

func newContextUse() *cobra.Command {
	var none bool
	cmd := &cobra.Command{
		Use: "use NAME|--none", Short: "Switch to a context", ValidArgsFunction: completeContext,
		RunE: func(cmd *cobra.Command, args []string) error {
			if none && len(args) == 0 {
				return changeContexts(cmd, "no context is current", func(file *contexts.File) error {
					file.Current = ""
					return nil
				})
			} else if none || len(args) != 1 {
				return errors.New("setpoint context use takes the name of one context, or else --none")
			}
			return changeContexts(cmd, "context/"+args[0]+" is current", func(file *contexts.File) error {
				_, err := file.Get(args[0])
				file.Current = args[0]
				return err
			})
		},
	}
	cmd.Flags().BoolVar(&none, "none", false, "use no context, so that commands find a running setpoint dev")
	return cmd
}

func newContextDelete() *cobra.Command {
	return &cobra.Command{
		Use: "delete NAME", Short: "Delete a context, without revoking its token or ending its session", Args: oneName,
		ValidArgsFunction: completeContext,
		RunE: func(cmd *cobra.Command, args []string) error {
			return changeContexts(cmd, "context/"+args[0]+" deleted", func(file *contexts.File) error {
				_, err := file.Get(args[0])
				delete(file.Contexts, args[0])
				if file.Current == args[0] {
					file.Current = ""
				}
				return err
			})
		},
	}
}

func changeContexts(cmd *cobra.Command, result string, change func(*contexts.File) error) error {
	if err := contexts.Update(change); err != nil {
		return err
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), result)
	return err
}

func listContexts(cmd *cobra.Command, _ []string) error {
	file, err := contexts.Load()
	if err != nil {
		return err
	}
	if len(file.Contexts) == 0 {
		cmd.PrintErrln("There are no contexts. Make one with: setpoint context set NAME --server HOST:PORT")
		return nil
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 3, ' ', 0)
	_, _ = fmt.Fprintln(table, "CURRENT\tNAME\tSERVER\tNAMESPACE") // Flush reports a failure.
	for _, name := range file.Names() {
		c, mark := file.Contexts[name], ""
		if name == file.Current {
			mark = "*"
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", mark, output.Clean(name),
			output.Clean(c.Server), output.Clean(cmp.Or(c.Namespace, "default")))
	}
	return table.Flush()
}

func printCurrentContext(cmd *cobra.Command, _ []string) error {
	file, err := contexts.Load()
	if err != nil {
		return err
	}
	if file.Current == "" {
		return errors.New("no context is current; choose one with: setpoint context use NAME")
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), output.Clean(file.Current))
	return err
}

func completeContext(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	file, err := contexts.Load()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return file.Names(), cobra.ShellCompDirectiveNoFileComp
}
