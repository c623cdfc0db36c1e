package failpoint

// Bug is a defect that the fault harness builds into a binary, to show that it would catch it.
type Bug string

// The bugs that can be planted.
const (
	NoFencing      Bug = "no-fencing"
	NoPendingMark  Bug = "no-pending-mark"
	NoRescueScan   Bug = "no-rescue-scan"
	DeleteByName   Bug = "delete-by-name"
	WatchThatSkips Bug = "a-watch-that-skips"
	NoConsentCheck Bug = "no-consent-check"
)
