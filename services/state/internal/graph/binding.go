package graph

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	providerv1 "github.com/setpoint/setpoint/libs/gen/provider/v1"
	"github.com/setpoint/setpoint/services/state/internal/model/catalog"
	"github.com/setpoint/setpoint/services/state/internal/model/key"
	"github.com/setpoint/setpoint/services/state/internal/store"
)

// allParts stands for every part of a shared thing.
const allParts = "*"

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawStdEncoding.EncodeToString(sum[:18])
}

// Identities names, across all targets, what a ledger of a kind is bound to: a
// thing, or each of its parts. It is empty if there is nothing.
func Identities(kind string, l *workerv1.Ledger) []string {
	if l.GetIdentity() == "" {
		return nil
	}
	thing := digest(kind + strconv.Quote(l.GetTarget()) + l.GetIdentity())
	switch {
	case len(l.GetParts()) == 0:
		return []string{thing}
	case slices.Contains(l.GetParts(), allParts):
		return []string{thing + "/"}
	}
	identities := make([]string, len(l.GetParts()))
	for i, part := range l.GetParts() {
		identities[i] = thing + "/" + digest(part)
	}
	return identities
}

// Rival returns a resource, other than the one with a UID, that holds any of what a
// ledger of a kind names, or nil.
func Rival(tx *store.Tx, kind, uid string, l *workerv1.Ledger) *store.Record {
	identities := Identities(kind, l)
	var owners []string
	if len(identities) > 0 && len(l.GetParts()) > 0 {
		whole := Identities(kind, &workerv1.Ledger{Target: l.GetTarget(), Identity: l.GetIdentity(), Parts: []string{allParts}})[0]
		if identities[0] == whole {
			owners = tx.OwnersUnder(whole)
		}
		identities = append(identities, whole)
		tx.Load(store.Needs{Identities: identities})
	}
	for _, identity := range identities {
		owners = append(owners, tx.Owner(identity))
	}
	for _, owner := range owners {
		if owner != "" && owner != uid {
			return tx.ByUID(owner)
		}
	}
	return nil
}

// RivalName names, for r's status, the resource that owns the external resource which r names.
// Whoever can read r's namespace reads this, so it names nothing of another.
func RivalName(r, rival *store.Record) string {
	namespace := rival.Namespace()
	if namespace != "" && namespace != r.Namespace() {
		return "a resource of another namespace"
	}
	return key.Located(rival.Key())
}

// ExternalName returns the name or id that a managed resource's thing goes by, or
// "" while the target has yet to choose one.
func ExternalName(kind *catalog.Kind, r *store.Record) string {
	meta := r.Meta()
	switch named := meta.GetAnnotations()[manifest.ExternalName]; {
	case r.Bound():
		return r.GetLedger().GetExternalName()
	case kind.Traits().GetFoundBy() == providerv1.FoundBy_FOUND_BY_NAME:
		return cmp.Or(named, r.GetFirstName(), meta.GetName())
	default:
		return named
	}
}

// Rebind moves r's hold from the thing of its present ledger to that of next,
// which may be nil. It never takes a thing from another resource.
func Rebind(tx *store.Tx, r *store.Record, next *workerv1.Ledger) {
	was := r.GetLedger()
	if was.GetTarget() == next.GetTarget() && was.GetIdentity() == next.GetIdentity() && slices.Equal(was.GetParts(), next.GetParts()) {
		return
	}
	kind, uid := r.KindName(), r.UID()
	from, to := Identities(kind, was), Identities(kind, next)
	tx.Load(store.Needs{Identities: slices.Concat(from, to)})
	for _, identity := range from {
		if tx.Owner(identity) == uid {
			tx.SetOwner(identity, "")
		}
	}
	for _, identity := range to {
		if tx.Owner(identity) == "" {
			tx.SetOwner(identity, uid)
		}
	}
}

// JoinTarget reports whether r may be bound to a target. It may not while other
// resources of its ProviderConfig are bound to the target that it led to before:
// a mistyped address must not scatter new things over a second server.
func JoinTarget(tx *store.Tx, r *store.Record, target string) bool {
	config := tx.Get(r.ConfigKey())
	if config == nil || config.GetTarget() == target {
		return true
	}
	if old := config.GetTarget(); old != "" {
		for _, user := range tx.Users([]string{r.ConfigKey()}, store.Filter{})[r.ConfigKey()] {
			if user.GetLedger().GetTarget() == old {
				// A person's word frees that one resource, and moves no config.
				return r.GetRebinding()
			}
		}
	}
	setTarget(tx, config, target)
	return true
}

// ForgetTarget lets a ProviderConfig take on whatever target it leads to next.
func ForgetTarget(tx *store.Tx, config *store.Record) {
	if config.GetTarget() != "" {
		setTarget(tx, config, "")
	}
}

// NoteCopy records on r's ProviderConfig that it leads to a copy of a target. All its users look again,
// since that is how those without a stamp of their own come to be recognised there.
func NoteCopy(tx *store.Tx, r *store.Record, found *workerv1.TargetCopy) {
	config := tx.Get(r.ConfigKey())
	if config == nil || proto.Equal(config.GetCopy(), found) {
		return
	}
	config = config.Clone()
	config.Copy = found
	tx.Put(config)
	tx.WakeUsers(r.ConfigKey(), workerv1.Lane_LANE_BULK)
}

func setTarget(tx *store.Tx, config *store.Record, target string) {
	config = config.Clone()
	config.Target = target
	tx.Put(config)
}

// SetLedger gives r, which has yet to be Put, a new ledger, and shows it in r's
// annotations.
func SetLedger(tx *store.Tx, r *store.Record, l *workerv1.Ledger) {
	Rebind(tx, r, l)
	r.Ledger = l
	meta := r.Meta()
	show := func(annotation, value string) {
		if meta.Annotations == nil {
			meta.Annotations = map[string]string{}
		}
		if meta.Annotations[annotation] = value; value == "" {
			delete(meta.Annotations, annotation)
		}
	}
	// Until the resource has had a thing, the annotation is the user's: it asks for
	// adoption, and must not appear by itself in a manifest that is applied again.
	if l.GetEstablished() {
		show(manifest.ExternalName, l.GetExternalName())
	}
	for annotation, t := range map[string]*timestamppb.Timestamp{
		manifest.CreatePending:   l.GetCreatePendingTime(),
		manifest.CreateSucceeded: l.GetCreateSucceededTime(),
		manifest.CreateFailed:    l.GetCreateFailedTime(),
	} {
		show(annotation, manifest.Time(t))
	}
}

// Restart supersedes any claim on a resource whose ledger has been changed under
// it, and asks for a new pass.
func Restart(tx *store.Tx, uid string) {
	if w, ok := tx.Work(uid); ok {
		tx.Free(w)
	}
	tx.Wake(uid, workerv1.Lane_LANE_EDIT)
}
