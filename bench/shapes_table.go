package main

import "slices"

func allShapes() []shape {
	return slices.Concat(flatShapes(), referenceShapes(), compositeShapes(), targetShapes())
}

func flatShapes() []shape {
	return []shape{
		{"flat", 500, nil, []step{
			{"apply", widgets, cli("apply --wait"), creates(each)},
			{"list", nil, show("get widget"), prints("\nw", each)},
			{"yaml", nil, show("get widget -o yaml"), prints("kind: Widget", each)},
			{"json", nil, show("get widget -o json"), prints(`"kind": "Widget"`, each)},
			{"list", nil, goList("widget"), prints("item", each)},
			{"list", nil, page("/resources?namespace=@ns"), prints("/@ns/w0", some)},
			{"overview", nil, page("/"), prints("/sim", some)},
			{"audit", nil, show("audit widget"), prints("/w", each)},
			{"audit", nil, goAudit("widget"), prints("item", each)},
			{"plan", widgets, show("plan"), prints("~ update", each)},
			{"plan", widgets, goPlan(), prints("UPDATE", each)},
			{"edit", widgets, goApply(), updates(each)},
			{"delete", nil, cli("delete widget --all"), deletes(each)},
		}},
		{"select", 300, nil, []step{
			{"apply", widgets, goApply(), creates(each)},
			{"label", nil, cli("label widget --all tier=web"), prints(" labeled", each)},
			{"pause", nil, cli("pause widget --all"), prints(" paused", each)},
			{"resume", nil, cli("resume widget --all").settled("widget"), prints(" resumed", each)},
			{"pause", nil, goPause("widget"), prints("CONFIGURED", each)},
			{"resume", nil, goResume("widget").settled("widget"), prints("CONFIGURED", each)},
			{"delete", nil, goDelete("widget"), deletes(each)},
		}},
		{"prune", 300, nil, []step{
			{"", both(root, widgets), cli("apply --wait --set all"), creates(linear(1, 1))},
			{"plan", root, show("plan --set all --prune --max-deletes @size"), prints("- delete", each)},
			{"prune", root, cli("apply --wait --set all --prune --max-deletes @size"), prints(" pruned", each)},
			{"", widgets, cli("apply --wait --set all"), creates(each)},
			{"prune", root, goPrune("all"), prints("PRUNED", each)},
		}},
		{"batches", 1200, nil, []step{
			{"apply", widgets, cli("apply --wait --atomic=false"), creates(each)},
			{"delete", nil, cli("delete providerconfig.sim,widget --all"), deletes(each)},
		}},
		// Ten times this size is close to the limit of one request.
		{"largest", 1000, nil, []step{
			{"apply", widgets, goApply(), creates(each)},
			{"", nil, cli("freeze"), prints("frozen", some)},
			{"delete", nil, cli("delete widget --all --wait=false"), deletes(exactly(0))},
			{"cancel", nil, cli("delete widget --all --cancel"), prints("/w", each)},
		}},
		{"takeover", 300, nil, []step{
			{"", widgets, goApply(), creates(each)},
			{"abandon", nil, cli("delete widget --all --abandon"), deletes(exactly(0))},
			{"discover", nil, show("discover widget"), prints("kind: Widget", each)},
			{"discover", nil, goDiscover("widget"), prints("item", each)},
			{"observe", observers, cli("apply --wait"), updates(exactly(0))},
			{"drift", nil, show("drift"), prints("data.value", each)},
			{"drift", nil, page("/resources/widget/@ns/w0"), prints("data.value", some)},
		}},
		{"large", 6000, nil, []step{
			{"apply", largeMaps("k", 0), cli("apply --wait"), creates(exactly(3))},
			{"edit-one", largeMaps("k", 0), cli("apply --wait"), updates(exactly(3))},
			{"plan-all", largeMaps("k", 1), show("plan"), prints(" -> ", linear(3, 0))},
			{"plan-all", largeMaps("k", 1), goPlan(), prints("UPDATE", exactly(3))},
			{"edit-all", largeMaps("k", 1), goApply(), updates(exactly(3))},
			{"yaml", nil, show("get widget -o yaml"), prints("kind: Widget", exactly(3))},
			{"describe", nil, show("describe widget/w0"), prints("k1000", some)},
			{"show", nil, page("/resources/widget/@ns/w0"), prints("k1000", some)},
			{"history", nil, show("history widget/w0"), prints("first", some)},
			{"history", nil, page("/resources/widget/@ns/w0/history"), prints("first", some)},
			{"plan-new-keys", largeMaps("n", 1), show("plan"), prints("+ data.n", linear(3, -3))},
			{"edit-new-keys", largeMaps("n", 1), goApply(), updates(exactly(3))},
			{"delete", nil, cli("delete widget --all"), deletes(exactly(3))},
		}},
		{"history", 5, nil, []step{
			{"edit", generations, goApplyInTurn(), prints("item", each)},
			{"list", nil, show("history widget/root -o json"), prints(`"generation"`, each)},
			{"list", nil, goHistory("widget", "root"), prints("item", each)},
			{"list", nil, page("/resources/widget/@ns/root/history"), prints("k1", some)},
		}},
	}
}

func referenceShapes() []shape {
	return []shape{
		{"chain", 30, nil, []step{
			{"apply", both(root, chain), cli("apply --wait"), creates(linear(1, 1))},
			{"plan", root, show("plan"), prints("~ update", some)},
			{"edit", root, cli("apply --wait"), updates(linear(1, 1))},
			{"tree", nil, show("tree widget/root"), prints("/w0", exactly(1))},
			{"graph", nil, page("/resources/widget/@ns/w@last"), prints("<svg", some)},
			{"delete", nil, goDelete("widget"), deletes(linear(1, 1))},
		}},
		{"fan-out", 200, nil, []step{
			{"apply", both(root, usersOfRoot), goApply(), creates(linear(1, 1))},
			{"plan", root, show("plan"), prints("~ update", some)},
			{"edit", root, cli("apply --wait"), updates(linear(1, 1))},
			{"tree", nil, show("tree widget/root"), prints("/w0", exactly(1))},
			{"tree", nil, goRelations("widget", "root"), prints("item", some)},
			{"graph", nil, page("/resources/widget/@ns/root"), prints("/@ns/w", some)},
			{"delete", nil, cli("delete widget --all"), deletes(linear(1, 1))},
		}},
		{"fan-in", 100, nil, []step{
			{"apply", both(widgets, userOfAll), cli("apply --wait"), creates(linear(1, 1))},
			{"plan", widgets, goPlan(), prints("UPDATE", linear(1, 1))},
			{"edit", widgets, goApply(), updates(func(got, size int) bool { return got > size })},
			{"tree", nil, show("tree widget/user"), prints("/w", each)},
			{"graph", nil, page("/resources/widget/@ns/user"), prints("/@ns/w", some)},
			{"delete", nil, cli("delete widget --all"), deletes(linear(1, 1))},
		}},
		{"secret", 300, nil, []step{
			{"apply", both(sharedSecret, usersOfSecret), cli("apply --wait"), creates(each)},
			{"edit", sharedSecret, cli("apply --wait"), updates(each)},
			{"move", nil, cli("move secret/shared renamed").settled("widget"), prints("/w", each)},
		}},
	}
}

func compositeShapes() []shape {
	compose := []service{builtIn("compose")}
	const top = "/resources/box.@ns.example.com/@ns/top"
	return []shape{
		{"wide", 100, compose, []step{
			{"", boxKind, goApply(), prints("CREATED", exactly(1))},
			{"plan", one("Box"), show("plan"), prints("+ create widget", each)},
			{"apply", one("Box"), cli("apply --wait"), creates(each)},
			{"edit", one("Box"), goApply(), updates(each)},
			{"tree", nil, show("tree box.@ns.example.com/top"), prints("/top-", each)},
			{"graph", nil, page(top), prints("/@ns/top-", some)},
			{"pause", nil, press(top + "/pause"), prints("/top/resume", some)},
			{"resume", nil, press(top + "/resume").settled("widget"), prints("/top/pause", some)},
			{"delete", nil, cli("delete box.@ns.example.com/top"), deletes(each)},
		}},
		{"wide-secret", 100, compose, []step{
			{"", both(sharedSecret, secretBoxKind), goApply(), prints("CREATED", exactly(2))},
			{"apply", one("Box"), cli("apply --wait"), creates(each)},
			{"edit", sharedSecret, cli("apply --wait"), updates(each)},
		}},
		{"many", 100, compose, []step{
			{"", boxKind, goApply(), prints("CREATED", exactly(1))},
			{"apply", boxes, cli("apply --wait"), creates(each)},
			{"plan", boxes, goPlan(), prints("UPDATE", linear(2, 0))},
			{"plan-definition", boxKind, show("plan"), prints("~ update widget", each)},
			{"edit-definition", boxKind, cli("apply --wait"), updates(each)},
			{"delete", nil, goDelete("box.@ns.example.com"), deletes(each)},
		}},
		{"nested", 40, compose, []step{
			{"", nestedKinds, goApply(), prints("CREATED", exactly(3))},
			{"plan", one("Pallet"), show("plan"), prints("+ create widget", each)},
			{"apply", one("Pallet"), cli("apply --wait"), creates(each)},
			{"edit", one("Pallet"), goApply(), updates(each)},
			{"tree", nil, show("tree pallet.@ns.example.com/top"), prints("/top-", linear(3, 0))},
			{"delete", nil, cli("delete pallet.@ns.example.com/top"), deletes(each)},
		}},
		{"entries", 20, compose, []step{
			{"define", chainedKind, goApply(), prints("CREATED", exactly(1))},
			{"apply", one("Box"), cli("apply --wait"), creates(each)},
			{"edit", one("Box"), cli("apply --wait"), updates(each)},
			{"delete", nil, cli("delete box.@ns.example.com/top"), deletes(each)},
		}},
		{"selector", 100, compose, []step{
			{"", readerKind, goApply(), prints("CREATED", exactly(1))},
			{"apply", boxes, cli("apply --wait"), creates(each)},
			{"unrelated", root, goApply(), creates(exactly(1))},
			{"related", commonWidget, cli("apply --wait"), prints(" created", exactly(1))},
		}},
	}
}

func targetShapes() []shape {
	return []shape{
		{"pods", 10, []service{builtIn("workloads"), node}, []step{
			{"apply", deployment, cli("apply --wait"), onNode(each)},
			{"roll", deployment, cli("apply --wait"), onNode(func(got, size int) bool { return got >= size })},
			{"graph", nil, page("/resources/deployment/@ns/web"), prints("/@ns/web-", some)},
			{"delete", nil, cli("delete deployment/web"), onNode(exactly(0))},
		}},
		{"postgres", 40, []service{builtIn("postgres"), postgresTarget}, []step{
			{"apply", rolesWithGrants, cli("apply --wait"), inPostgres(each)},
			{"plan", rolesWithGrants, show("plan"), prints("~ update role", each)},
			{"delete", nil, cli("delete role,grant --all"), inPostgres(exactly(0))},
		}},
		{"nats", 30, []service{builtIn("nats"), natsTarget}, []step{
			{"apply", streamsWithConsumers, cli("apply --wait"), inNATS(each)},
			{"plan", streamsWithConsumers, show("plan"), prints("~ update stream", each)},
			{"delete", nil, cli("delete stream,consumer --all --delete-data"), inNATS(exactly(0))},
		}},
		{"bridged", 30, []service{testPlugin}, []step{
			{"apply", bridgedResources, cli("apply --wait"), inPlugin(each)},
			{"plan", bridgedResources, show("plan"), prints("~ update", each)},
			{"delete", nil, cli("delete crate --all --delete-data"), inPlugin(exactly(0))},
		}},
	}
}
