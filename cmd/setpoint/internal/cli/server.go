package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/citoken"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/contexts"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/devenv"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/variables"
	"github.com/setpoint/setpoint/internal/platform/secure"
	"github.com/setpoint/setpoint/internal/platform/setting"
)

// serverFlags say which server to call, and how.
type serverFlags struct {
	set       *pflag.FlagSet
	variables variables.Flags

	server, token, tokenFile string
	security                 secure.Settings
	context, githubAudience  string
}

// newServerFlags returns the flags that a context can store.
func newServerFlags() *serverFlags {
	s := &serverFlags{set: pflag.NewFlagSet("", pflag.ContinueOnError)}
	s.set.StringVar(&s.server, "server", "", "the server's `HOST:PORT`, or several with commas between them")
	s.set.StringVar(&s.token, "token", "", "the `TOKEN` to present")
	s.set.StringVar(&s.tokenFile, "token-file", "", "a `FILE` that holds the token")
	s.security.Register(s.set, secure.DialsState)
	return s
}

// addTo adds the flags to a command that calls the server.
func (s *serverFlags) addTo(cmd *cobra.Command) {
	s.set.StringVar(&s.context, "context", "", "the `NAME` of a context to use in place of the current one")
	s.set.StringVar(&s.githubAudience, "github-audience", "",
		"in GitHub Actions, present the job's own token for this `AUDIENCE`")
	s.variables = variables.For(s.set)
	cmd.Flags().AddFlagSet(s.set)
	_ = cmd.RegisterFlagCompletionFunc("context", completeContext) // It fails only for a flag that is missing.
}

// serverFlagsOf returns a copy of the server flags that a command was given, for shell completion.
func serverFlagsOf(cmd *cobra.Command) *serverFlags {
	s := newServerFlags()
	s.addTo(&cobra.Command{})
	s.set.VisitAll(func(f *pflag.Flag) {
		if given := cmd.Flag(f.Name); given.Changed {
			_ = s.set.Set(f.Name, given.Value.String()) // It has been parsed once.
		}
	})
	return s
}

// find returns the server to call, with its token as text. The sources are flags,
// variables, a context and a running dev, in that order.
//
// The token and TLS settings of a context or of setpoint dev are used only for that server. With --context the
// environment variables are ignored, because they are probably for another server.
func (s *serverFlags) find() (found contexts.Context, err error) {
	// Treat an empty flag as not given. Otherwise an unset shell variable in a script would hide the environment
	// variables, and the command would go to another server.
	for _, name := range []string{"server", "token", "token-file", "context"} {
		f := s.set.Lookup(name)
		f.Changed = f.Value.String() != ""
	}
	if s.context == "" {
		if err := s.variables.Read(); err != nil {
			return found, err
		}
	}
	if found, err = s.stored(); err != nil {
		return found, err
	}
	if s.token != "" || s.tokenFile != "" {
		found.Token = s.token
		found.TokenFile = s.tokenFile
		if s.githubAudience != "" {
			return found, fmt.Errorf("%s is set, and so is a token; keep one", setting.Name("github-audience"))
		}
	} else if found.Session != "" {
		found.Token, found.TokenFile = found.Session, ""
	}
	if s.set.Changed("token") && !s.set.Changed("token-file") {
		found.TokenFile = ""
	}
	if found.Token, err = setting.Secret(s.set.Changed, "token", found.Token, found.TokenFile); err != nil {
		return found, err
	}
	found.Token = strings.TrimSpace(found.Token)
	s.overlay(&found.Client, func(flag string) bool {
		return s.set.Changed(flag) || !s.set.Changed("context") && os.Getenv(setting.Variable(flag)) != ""
	})
	return found, nil
}

// tokenSource returns the source of the tokens for a server that find has returned, or nil if its token never changes.
func (s *serverFlags) tokenSource(found contexts.Context) citoken.Source {
	switch {
	case s.githubAudience != "":
		return citoken.GitHub(s.githubAudience)
	case found.TokenFile != "":
		return citoken.File(found.TokenFile, found.Token)
	default:
		return nil
	}
}

// stored returns the stored settings of the server that was named, or else of the default server.
func (s *serverFlags) stored() (contexts.Context, error) {
	file, err := contexts.Load()
	if err != nil && (s.server == "" || s.context != "") {
		return contexts.Context{}, err
	} else if err != nil {
		file = &contexts.File{} // With --server, the file is not needed.
	}
	if name := cmp.Or(s.context, file.Current); name != "" {
		switch c, err := file.Get(name); {
		case err != nil && (s.server == "" || s.context != ""):
			return c, err
		case err == nil && (s.server == "" || s.server == c.Server):
			if c.Token == "" && c.TokenFile == "" {
				c.Token = devenv.TokenFor(c.Server)
			}
			return c, nil
		case s.set.Changed("context"):
			return c, fmt.Errorf("the context %s is for %s, and --server is %s; keep one of the two", name, c.Server, s.server)
		}
	}
	dev := contexts.Context{Server: s.server}
	if s.server != "" {
		dev.Token = devenv.TokenFor(s.server)
	} else if dev.Server, dev.Token, err = devenv.Find(); err != nil {
		return dev, err
	}
	// setpoint dev has no TLS, and listens on other addresses than loopback only if it was started with --insecure.
	dev.Insecure = dev.Token != ""
	return dev, nil
}

// overlay copies the security settings that were given.
func (s *serverFlags) overlay(to *secure.Client, given func(flag string) bool) {
	from := s.security.Client
	for flag, copyIt := range map[string]func(){
		"tls":             func() { to.TLS = from.TLS },
		"tls-ca":          func() { to.CAFile = from.CAFile },
		"tls-cert":        func() { to.CertFile = from.CertFile },
		"tls-key":         func() { to.KeyFile = from.KeyFile },
		"tls-server-name": func() { to.ServerName = from.ServerName },
		"insecure":        func() { to.Insecure = from.Insecure },
	} {
		if given(flag) {
			copyIt()
		}
	}
}
