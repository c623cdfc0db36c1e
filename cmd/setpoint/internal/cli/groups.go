package cli

import "github.com/spf13/cobra"

// Group is a section of `setpoint --help`. Its value is the section's title.
type Group string

// The groups, in the order in which the help shows them.
const (
	basicGroup   Group = "Basic Commands:"
	changeGroup  Group = "Commands to Change Resources:"
	inspectGroup Group = "Inspection and Troubleshooting Commands:"
	safetyGroup  Group = "Approval and Incident Commands:"
	migrateGroup Group = "Commands to Move from and to Other Tools:"
	accessGroup  Group = "Access Commands:"
	ServerGroup  Group = "Commands to Run and Maintain Setpoint:"
	OtherGroup   Group = "Other Commands:"
)

// addCommands adds the client commands to root, each in its group.
func addCommands(root *cobra.Command) {
	AddToGroup(root, basicGroup, newApply(), newPlan(), newGet(), newDelete(), newWait(), newKinds(), newExplain())
	AddToGroup(root, changeGroup,
		newEdit(), newPatch(), newLabel(), newAnnotate(), newScale(), newMove(), newRollback(), newRotatePassword())
	AddToGroup(root, inspectGroup,
		newDescribe(), newEvents(), newLogs(), newTree(), newDrift(), newHistory(), newTrace(), newDiscover(), newStatus())
	AddToGroup(root, safetyGroup,
		newApprovals(), newApprove(), newResolve(), newReconcile(), newPause(), newResume(), newFreeze(), newUnfreeze())
	AddToGroup(root, migrateGroup, newImport(), newExport())
	AddToGroup(root, accessGroup, newLogin(), newLogout(), newContext(), newToken(), newAudit())
	AddToGroup(root, ServerGroup) // The main package adds these commands. This reserves the group's position.
	AddToGroup(root, OtherGroup, newVersion())
	root.SetHelpCommandGroupID(string(OtherGroup))
	root.SetCompletionCommandGroupID(string(OtherGroup))
}

// AddToGroup adds commands to root, and lists them in a section of its help.
func AddToGroup(root *cobra.Command, group Group, commands ...*cobra.Command) {
	id := string(group)
	if !root.ContainsGroup(id) {
		root.AddGroup(&cobra.Group{ID: id, Title: id})
	}
	for _, cmd := range commands {
		cmd.GroupID = id
	}
	root.AddCommand(commands...)
}
