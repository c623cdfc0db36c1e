package identity

import (
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	reflectionalpha "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	workerv1 "github.com/setpoint/setpoint/internal/gen/worker/v1"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// rolesFor returns the roles that may call a method. One that has no rule here is open to no one.
func rolesFor(fullMethod string) []apiv1.Role {
	switch fullMethod {
	case reflectionv1.ServerReflection_ServerReflectionInfo_FullMethodName,
		reflectionalpha.ServerReflection_ServerReflectionInfo_FullMethodName:
		return []apiv1.Role{Admin, Editor, Planner, Viewer, Revealer, Node, Worker}

	case apiv1.ResourceService_Get_FullMethodName,
		apiv1.ResourceService_ListKinds_FullMethodName,
		apiv1.ResourceService_GetCaller_FullMethodName:
		return []apiv1.Role{Admin, Editor, Planner, Viewer, Revealer, Node}

	case apiv1.ResourceService_List_FullMethodName,
		apiv1.ResourceService_Watch_FullMethodName,
		apiv1.ResourceService_ListFreezes_FullMethodName:
		return []apiv1.Role{Admin, Editor, Planner, Viewer, Node}

	case apiv1.ResourceService_ListEvents_FullMethodName,
		apiv1.ResourceService_ListHistory_FullMethodName,
		apiv1.ResourceService_ListRelations_FullMethodName,
		apiv1.ResourceService_ListDependants_FullMethodName,
		apiv1.ResourceService_ListPatched_FullMethodName,
		apiv1.ResourceService_ListAudit_FullMethodName,
		apiv1.ResourceService_ListApprovals_FullMethodName,
		apiv1.ResourceService_ListActions_FullMethodName,
		apiv1.ResourceService_GetSummary_FullMethodName,
		apiv1.ResourceService_GetStatus_FullMethodName:
		return []apiv1.Role{Admin, Editor, Planner, Viewer}

	// A planner's writes must be dry runs.
	case apiv1.ResourceService_Plan_FullMethodName,
		apiv1.ResourceService_Discover_FullMethodName,
		apiv1.ResourceService_Apply_FullMethodName,
		apiv1.ResourceService_Delete_FullMethodName,
		apiv1.ResourceService_Patch_FullMethodName,
		apiv1.ResourceService_Rollback_FullMethodName,
		apiv1.ResourceService_Approve_FullMethodName,
		apiv1.ResourceService_Move_FullMethodName:
		return []apiv1.Role{Admin, Editor, Planner}

	case apiv1.ResourceService_CancelDelete_FullMethodName,
		apiv1.ResourceService_Reconcile_FullMethodName,
		apiv1.ResourceService_Resolve_FullMethodName,
		apiv1.ResourceService_RotatePassword_FullMethodName,
		apiv1.ResourceService_Pause_FullMethodName,
		apiv1.ResourceService_Resume_FullMethodName,
		apiv1.ResourceService_Freeze_FullMethodName,
		apiv1.ResourceService_Unfreeze_FullMethodName,
		// A process may print its Secrets.
		apiv1.ResourceService_ReadLog_FullMethodName:
		return []apiv1.Role{Admin, Editor}

	case apiv1.ResourceService_UpdateStatus_FullMethodName:
		return []apiv1.Role{Admin, Editor, Node}

	case apiv1.ResourceService_CreateToken_FullMethodName,
		apiv1.ResourceService_ListTokens_FullMethodName,
		apiv1.ResourceService_RevokeToken_FullMethodName:
		return []apiv1.Role{Admin}

	case workerv1.NodeService_RenewNode_FullMethodName,
		workerv1.NodeService_AttendNode_FullMethodName:
		return []apiv1.Role{Admin, Node}

	case workerv1.WorkService_Heartbeat_FullMethodName,
		workerv1.WorkService_Claim_FullMethodName,
		workerv1.WorkService_Mark_FullMethodName,
		workerv1.WorkService_Report_FullMethodName,
		workerv1.WorkService_ReadSlice_FullMethodName,
		workerv1.WorkService_Wake_FullMethodName,
		workerv1.WorkService_ReadHinted_FullMethodName,
		workerv1.WorkService_Spend_FullMethodName,
		workerv1.WorkService_Attend_FullMethodName:
		return []apiv1.Role{Worker}

	default:
		return nil
	}
}
