package providertest

import (
	"context"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	pb "github.com/setpoint/setpoint/libs/gen/provider/v1"
)

const (
	byName    = pb.FoundBy_FOUND_BY_NAME
	byKey     = pb.FoundBy_FOUND_BY_KEY
	byNothing = pb.FoundBy_FOUND_BY_NOTHING
)

func boxes(more ...Case) Suite {
	return Suite{Config: `{"key": "config-secret"}`, Cases: append([]Case{
		{
			Kind: "Box", Name: "a", ForProvider: `{"size": 1, "code": "first-secret"}`,
			Changed: `{"size": 2, "code": "second-secret"}`,
		},
	}, more...)}
}

// boxesWithData is like boxes, with all the optional parts of a case.
func boxesWithData(f *fake) Suite {
	suite := boxes()
	suite.Cases[0].Data = f.data()
	suite.Cases[0].Refused = `{"size": 1, "capacity": -1}`
	return suite
}

func nested() Case {
	return Case{Kind: "Box", Name: "b", ForProvider: `{"inside": {"$from": "box/a", "path": "status.atProvider.name"}}`}
}

// outcome is the result of a run.
type outcome struct {
	err error
	// failures are by check.
	failures map[string]string
	skipped  []string
}

// try runs a suite in memory under synctest, where sleeping takes no time and a leaked goroutine fails the test.
// The target holds someone else's box, which must stay unchanged whatever the provider's flaw is.
func try(t *testing.T, f *fake, suite Suite) (o outcome) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { o = tryUntil(t.Context(), t, f, suite) })
	return o
}

func tryUntil(ctx context.Context, t *testing.T, f *fake, suite Suite) outcome {
	theirs := box{boxSpec: boxSpec{Size: 7}}
	f.boxes["theirs"] = new(theirs)
	f.hints = make(chan string, 1000)
	listener := bufconn.Listen(1 << 20)
	server := grpc.NewServer(grpc.WaitForHandlers(true),
		grpc.UnaryInterceptor(
			func(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
				if err := f.authorize(ctx, info.FullMethod); err != nil {
					return nil, err
				}
				return next(ctx, request)
			}),
		grpc.StreamInterceptor(
			func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
				if err := f.authorize(stream.Context(), info.FullMethod); err != nil {
					return err
				}
				return next(server, stream)
			}))
	pb.RegisterProviderServiceServer(server, f)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	r, err := connect("passthrough:///memory", fakeToken, suite,
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	if err != nil {
		t.Fatal(err)
	}
	defer r.close()
	o := outcome{failures: map[string]string{}}
	o.err = r.all(ctx, func(result Result) {
		if result.Failure != "" {
			o.failures[result.Check] = result.Failure
		}
		if result.Skipped != "" {
			o.skipped = append(o.skipped, result.Check)
		}
		if strings.Contains(result.Failure, "-secret") {
			t.Errorf("a result gives a secret away: %v", result)
		}
	})
	if got := f.boxes["theirs"]; got == nil || *got != theirs {
		t.Errorf("someone else's box has become %v", got)
	}
	delete(f.boxes, "theirs")
	return o
}

func (o outcome) expect(t *testing.T, checks ...string) {
	t.Helper()
	slices.Sort(checks)
	if !slices.Equal(slices.Sorted(maps.Keys(o.failures)), checks) || len(checks) > 0 && o.err == nil {
		t.Errorf("got %v and the failures %q, want failures of %q", o.err, o.failures, checks)
	}
}

func (o outcome) expectOnly(t *testing.T, check, words string) {
	t.Helper()
	o.expect(t, check)
	if !strings.Contains(o.failures[check], words) {
		t.Errorf("the failure %q does not say %q", o.failures[check], words)
	}
}

func expectEmpty(t *testing.T, f *fake) {
	t.Helper()
	if len(f.boxes) > 0 {
		t.Errorf("left behind: %v", slices.Collect(maps.Keys(f.boxes)))
	}
}

func TestACorrectProviderPasses(t *testing.T) {
	const incarnation, lost = "is not deleted for another incarnation", "is found after a lost reply"
	for foundBy, skipped := range map[pb.FoundBy][]string{
		byName: nil, byKey: {incarnation}, byNothing: {incarnation, lost},
	} {
		for _, lag := range []time.Duration{0, 5 * time.Second} {
			t.Run(foundBy.String()+"/"+lag.String(), func(t *testing.T) {
				f := newFake(foundBy, "")
				f.lag = lag
				if o := try(t, f, boxesWithData(f)); o.err != nil || !slices.Equal(o.skipped, skipped) || f.rotations == 0 {
					t.Errorf("got %+v and %d rotations", o, f.rotations)
				}
				if o := try(t, f, boxes(nested())); o.err != nil {
					t.Errorf("with a reference: %+v", o)
				}
				f.unstamped = true
				if o := try(t, f, boxes()); o.err != nil {
					t.Errorf("without stamps: %+v", o)
				}
				expectEmpty(t, f)
			})
		}
	}
}

func TestEachFlawFailsItsOwnCheckAndNoOther(t *testing.T) {
	for _, c := range []struct {
		flaw, check, words string
		foundBy            pb.FoundBy
	}{
		{"has an invalid schema", "describes itself", "atProvider schema", byName},
		{"has a schema that needs a file", "describes itself", "forProvider schema", byName},
		{"has a rate limit of its own", "describes itself", "rateLimit", byName},
		{"has no group", "describes itself", "apiVersion", byName},
		{"does not say how external resources are found", "describes itself", "found_by", byName},
		{"takes any token", "refuses a missing or wrong token", "Describe with a wrong token", byName},
		{"lets anyone delete", "refuses a missing or wrong token", "Delete with no token", byName},
		{"names no target for what is absent", "is absent before create", "names no target", byName},
		{"takes any box for the resource's", "is absent before create", "left alone", byKey},
		{"never sees a box", "exists after create", "absent after", byName},
		{"does not stamp", "exists after create", "UID", byName},
		{"gives an identity only to what exists", "exists after create", "while it was absent", byName},
		{"is never available", "exists after create", "not available", byName},
		{"creates another size", "has no difference after create", "size: observed 11, desired 1", byName},
		{"shows the time", "is observed the same each time", "at_provider changed", byName},
		{"shows a number as text", "has a status that fits its schema", "/size", byName},
		{"late-initialises what is declared", "has a status that fits its schema", "late_init has size", byName},
		{"lists nothing", "is listed", "List has nothing", byName},
		{"lists twice", "is listed", "2 times", byName},
		{"lists another size", "is listed", "desired 99", byKey},
		{"takes a name over", "is not taken over by a second create", "worked", byName},
		{"is vague about a name that is taken", "is not taken over by a second create", "unknown", byName},
		{"writes to a name that it calls taken", "is not taken over by a second create", "changed", byName},
		{"updates nothing", "has no difference after update", "size: observed 1, desired 2", byName},
		{"updates by a step", "is unharmed by a repeated update", "size: observed 3, desired 2", byName},
		{"fails to delete what is gone", "can be deleted when gone", "no such box", byName},
		{"repeats create", "is not written again for a repeated operation id", "made it again", byName},
		{"repeats create", "is not written again for a repeated operation id", "made it again", byKey},
		{"repeats create", "is not written again for a repeated operation id", "made it again", byNothing},
		{"ignores the incarnation", "is not deleted for another incarnation", "exists changed", byName},
		{"reuses incarnations", "is not deleted for another incarnation", "has the incarnation", byName},
		{"ignores the deadline of create", "is not written after the deadline", "the create whose", byNothing},
		{"ignores the deadline of update", "is not written after the deadline", "the update whose", byName},
		{"ignores the deadline of delete", "is not written after the deadline", "the delete whose", byName},
		{"ignores the target of create", "is not written in another target", "the create for", byKey},
		{"ignores the target of update", "is not written in another target", "the update for", byName},
		{"ignores the target of delete", "is not written in another target", "the delete for", byName},
		{"writes before it checks the target", "is not written in another target", "failed, and yet", byName},
		{"needs the create's answer", "is found after a lost reply", "not found", byName},
		{"ignores the key", "is found after a lost reply", "not found", byKey},
		{"creates twice when it is cut off", "is found after a lost reply", "its key finds", byKey},
		{"denies its create when it is cut off", "is found after a lost reply", "counts as refused", byKey},
		{"answers twice", "is answered once in a batch with a bad item", "twice", byName},
		{"skips a bad item", "is answered once in a batch with a bad item", "without an answer for item 1", byName},
		{"fails a whole observation", "is answered once in a batch with a bad item", "InvalidArgument", byName},
		{"gives up after a bad item", "is answered once in a batch with a bad item", "beside a bad item", byName},
		{"never says that it listens", "is hinted at", "everything", byName},
		{"hints at another external resource", "is hinted at", "did not hint", byName},
		{"shows a sensitive field", "gives no secret away", "atProvider", byName},
		{"shows a generated secret", "gives no secret away", "message", byName},
		{"shows the config", "gives no secret away", "message", byName},
		{"compares secrets aloud", "gives no secret away", "a difference", byName},
		{"quotes what it cannot read", "gives no secret away", "the error of a mutation", byName},
	} {
		t.Run(c.flaw, func(t *testing.T) {
			f := newFake(c.foundBy, c.flaw)
			try(t, f, boxes()).expectOnly(t, c.check, c.words)
			expectEmpty(t, f)
		})
	}
}

func TestEachFlawAboutDataOrARefusalFailsItsOwnCheck(t *testing.T) {
	const (
		late    = "keeps data that arrives after an observation"
		fits    = "keeps data that fits, and asks for no consent"
		trim    = "says what an update would remove"
		refuses = "says that a spec is refused"
	)
	for _, c := range []struct{ flaw, check, words string }{
		{"sees a loss in an empty box", late, "although nothing is stored"},
		{"does not look again", late, "removed 2 of 3 items"},
		{"gives up on late items", late, "refused for now"},
		{"sees a loss in any box with items", fits, "although the data fits"},
		{"drops an item at every update", fits, "removed 1 of 3 items"},
		{"never sees a loss", trim, "no difference is destructive"},
		{"does not say what is lost", trim, "does not say what would be lost"},
		{"observes the number of items", trim, "only their loss may change"},
		{"never removes an item", trim, "removed nothing"},
		{"refuses only what exists", refuses, "no refusal before the create"},
		{"refuses a delete too", refuses, "in the way of a delete"},
		{"refuses a sound spec", "has no difference after update", "refused all the same"},
		{"names a secret as lost", "gives no secret away", "a difference"},
	} {
		t.Run(c.flaw, func(t *testing.T) {
			f := newFake(byName, c.flaw)
			try(t, f, boxesWithData(f)).expectOnly(t, c.check, c.words)
			expectEmpty(t, f)
		})
	}
}

func TestACreateThatTakesANameOverMustBeDeclared(t *testing.T) {
	for _, c := range []struct {
		name, manner string
		mayOverwrite bool
		words        string
	}{
		{"one that looks first passes", "", true, ""},
		{"one that says that it cannot look passes", "cannot look", true, ""},
		{"one whose target refuses duplicates passes", "refuses a label that is taken", false, ""},
		{"one without the trait fails", "", false, "must set create_may_overwrite"},
		{"one that hides it behind a new id fails", "gives a label's box a new id", false, "must set create_may_overwrite"},
		{"one that calls a taken name free fails", "calls every name free", true, "must not say name_is_free"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFake(byNothing, c.manner)
			f.mayOverwrite = c.mayOverwrite
			o := try(t, f, Suite{Cases: []Case{{Kind: "Box", ForProvider: `{"label": "toys"}`}}})
			if c.words == "" {
				o.expect(t)
			} else {
				o.expectOnly(t, "is not taken over by a second create", c.words)
			}
			expectEmpty(t, f)
		})
	}
}

func TestACreateMayBeGivenUpWithItsCall(t *testing.T) {
	for _, manner := range []string{"gives up when it is cut off", "does not know what it did when it is cut off"} {
		for _, foundBy := range []pb.FoundBy{byName, byKey} {
			f := newFake(foundBy, manner)
			if o := try(t, f, boxes()); o.err != nil {
				t.Errorf("%s: %+v", manner, o)
			}
			expectEmpty(t, f)
		}
	}
}

func TestARepeatedDeleteIsCaughtWhereNoIncarnationStopsIt(t *testing.T) {
	f := newFake(byName, "repeats delete")
	f.unstamped = true
	try(t, f, boxes()).expect(t, "is not written again for a repeated operation id")
	expectEmpty(t, f)
}

func TestAChangeThatIsNotSeenFails(t *testing.T) {
	suite := Suite{Cases: []Case{{Kind: "Box", ForProvider: `{"size": 1}`, Changed: `{"size": 2}`}}}
	try(t, newFake(byName, "sees no difference"), suite).expect(t, "has no difference after update")
}

func TestWhatCannotBeDeletedIsNamedAndNotAddedTo(t *testing.T) {
	f := newFake(byName, "deletes nothing")
	o := try(t, f, boxes())
	if o.err == nil || len(f.boxes) != 1 {
		t.Fatalf("got %+v, with %d boxes left", o, len(f.boxes))
	}
	for id := range f.boxes {
		if !strings.Contains(o.failures["is cleaned up"], id) {
			t.Errorf("%q do not name %s", o.failures, id)
		}
	}
}

func TestANameThatIsGivenAndTakenIsLeftAlone(t *testing.T) {
	f := newFake(byName, "takes a name over")
	try(t, f, Suite{Cases: []Case{{Kind: "Box", ExternalName: "theirs"}}}).expect(t, "is absent before create")
	if len(f.operations) > 0 {
		t.Errorf("%d writes were sent", len(f.operations))
	}
}

func TestANameThatIsGivenAndFreeIsUsed(t *testing.T) {
	f := newFake(byName, "")
	f.afterCreate = func(id string) {
		if id != "spare" {
			t.Errorf("created %q", id)
		}
	}
	if o := try(t, f, Suite{Cases: []Case{{Kind: "Box", ExternalName: "spare"}}}); o.err != nil || f.serial == 0 {
		t.Errorf("got %+v after %d creates", o, f.serial)
	}
	expectEmpty(t, f)
}

func TestSomeoneElsesResourceThatTakesTheNameIsLeftAlone(t *testing.T) {
	for name, stranger := range map[string]box{"stamp": {stamp: "someone"}, "incarnation": {incarnation: "later"}} {
		t.Run(name, func(t *testing.T) {
			f := newFake(byName, "")
			f.afterCreate = func(id string) { f.boxes[id] = new(stranger) }
			try(t, f, boxes()).expect(t, "exists after create", "is cleaned up")
			if len(f.boxes) != 1 || len(f.operations) != 1 {
				t.Errorf("%d boxes are left after %d writes", len(f.boxes), len(f.operations))
			}
		})
	}
}

func TestAnInterruptCleansUp(t *testing.T) {
	for _, foundBy := range []pb.FoundBy{byName, byKey, byNothing} {
		for creates := 1; creates <= 12; creates++ {
			synctest.Test(t, func(t *testing.T) {
				ctx, interrupt := context.WithCancel(t.Context())
				defer interrupt()
				f := newFake(foundBy, "")
				f.lag, f.afterCreate = time.Second, func(string) {
					if f.serial >= creates {
						interrupt()
					}
				}
				o := tryUntil(ctx, t, f, Suite{Cases: append([]Case{nested()}, boxes().Cases...)})
				o.expect(t)
				if o.err == nil || !strings.Contains(o.err.Error(), "stopped") {
					t.Errorf("got %v", o.err)
				}
				expectEmpty(t, f)
			})
		}
	}
}

func TestAPasswordThatIsAlsoInTheOpenIsNoLeak(t *testing.T) {
	suite := boxes()
	suite.Config = `{"key": "postgres", "user": "postgres"}`
	if o := try(t, newFake(byName, "shows the config"), suite); o.err != nil {
		t.Errorf("got %+v", o)
	}
}

func TestABadSuiteWritesNothing(t *testing.T) {
	for words, c := range map[string]Case{
		"kinds: boxes.example.com/v1 Box":     {Kind: "Crate"},
		"another case has":                    {Kind: "Box", Name: "a"},
		"none of box/a, box/b":                {Kind: "Box", Name: "b", DependsOn: []string{"box/c"}},
		"cycle: box/b -> box/b":               {Kind: "Box", Name: "b", DependsOn: []string{"box/b"}},
		"a reference must be":                 {Kind: "Box", ForProvider: `{"code": {"$from": "secret/a", "key": "b"}}`},
		"says where the external resource is": {Kind: "Box", Changed: `{"inside": "theirs"}`},
		"its Data needs":                      {Kind: "Box", Data: &Data{Trims: `{}`}},
		"its changed forProvider":             {Kind: "Box", Changed: `[`},
	} {
		f := newFake(byName, "")
		if o := try(t, f, boxes(c)); o.err == nil || !strings.Contains(o.err.Error(), words) || len(f.operations) > 0 {
			t.Errorf("got %v after %d writes, want an error that says %q", o.err, len(f.operations), words)
		}
	}
}

func TestASpecThatApplyWouldRefuseIsNotSent(t *testing.T) {
	f := newFake(byName, "")
	o := try(t, f, Suite{Cases: []Case{{Kind: "Box", ForProvider: `{"sise": 1}`}}})
	o.expect(t, "has what it needs")
	if !strings.Contains(o.failures["has what it needs"], "sise") || len(f.operations) > 0 {
		t.Errorf("got %+v after %d writes", o, len(f.operations))
	}
}
