package nats

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/setpoint/setpoint/libs/provider"
)

func FuzzEveryServerHasAHostAndNoErrorAPassword(f *testing.F) {
	for _, seed := range []string{
		"nats://a:4222, b", "tls://", ":4222", "nats://user:PASSWORD@a",
		"nats://user:PASSWORD,x@a", "nats://user:%PASSWORD,@a",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		urls, err := config{URL: text}.urls()
		if login, _, has := strings.Cut(text, "@"); has &&
			(err == nil || strings.Contains(login, "PASSWORD") && strings.Contains(err.Error(), "PASSWORD")) {
			t.Errorf("%q gives %q, %v", text, urls, err)
		}
		for _, address := range urls {
			if parsed, err := url.Parse(address); err != nil || parsed.Hostname() == "" {
				t.Errorf("%q gives %q, which has no host", text, address)
			}
		}
	})
}

func FuzzASeedReachesNeitherTheServerNorAnError(f *testing.F) {
	key, err := nkeys.FromRawSeed(nkeys.PrefixByteUser, make([]byte, 32))
	if err != nil {
		f.Fatal(err)
	}
	seed, _ := key.Seed()
	const begin, end = "-----BEGIN USER NKEY SEED-----\n", "\n------END USER NKEY SEED------\n"
	f.Add("-----BEGIN NATS USER JWT-----\na.b.c\n------END NATS USER JWT------\n\n"+begin, end)
	f.Add(begin, end)
	f.Add("", "")
	f.Add("a.b.c\r", "")
	f.Fuzz(func(t *testing.T, before, after string) {
		var secret provider.Secret
		if strings.Contains(before+after, string(seed)) || secret.UnmarshalText([]byte(before+string(seed)+after)) != nil {
			return
		}
		for _, c := range []config{{Credentials: secret}, {NKeySeed: secret}} {
			var options nats.Options
			shown := fmt.Sprint(c.setLogin(&options), options.Nkey)
			if options.UserJWT != nil {
				jwt, _ := options.UserJWT()
				shown += jwt
			}
			if strings.Contains(shown, string(seed)) {
				t.Errorf("the seed is in %q", shown)
			}
		}
	})
}

func FuzzAnAdvisoryHintsAtTheResourceThatItNames(f *testing.F) {
	f.Add(uint8(0), "KV_cache", "")
	f.Add(uint8(5), "CONSUMER", "worker")
	f.Fuzz(func(t *testing.T, which uint8, stream, consumer string) {
		// A wildcard stands for one token.
		if strings.ContainsAny(stream+consumer, ".*") {
			return
		}
		subject := strings.Replace(advisories()[int(which)%len(advisories())], "*", stream, 1)
		want := provider.Hint{Kind: "Stream", Identity: stream}
		if strings.HasSuffix(subject, "*") {
			subject = strings.Replace(subject, "*", consumer, 1)
			want = provider.Hint{Kind: "Consumer", Identity: location{stream, consumer}.identity()}
		}
		var hints []provider.Hint
		hinter{
			hint: func(h provider.Hint) { hints = append(hints, h) },
		}.advisory(&nats.Msg{Subject: advisoryPrefix + subject})
		if !slices.Contains(hints, want) {
			t.Errorf("%s gives %v, want %v", subject, hints, want)
		}
	})
}
