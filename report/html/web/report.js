// Starts a report's views.

import { startAccount } from "./account.js";
import { startAutopsies } from "./autopsy.js";
import { startBlockMap } from "./blockmap.js";
import { startDetail } from "./detail.js";
import { startFindings } from "./findings.js";
import { startFlame } from "./flame.js";
import { reveal, startFrame } from "./frame.js";
import { startLifetimes } from "./lifetimes.js";
import { startOverview } from "./overview.js";
import { startOwners } from "./owners.js";
import { startPlan } from "./plan.js";
import { startProcesses } from "./processes.js";
import { report } from "./state.js";
import { themeChanged } from "./surface.js";
import { startTables } from "./tables.js";
import { startTimeline } from "./timeline.js";

startFrame(report.simulated, themeChanged);
startOverview();
startFindings();
startPlan();
startProcesses();
startAutopsies();
startTimeline();
startAccount();
startOwners();
startFlame();
startLifetimes();
startBlockMap();
startTables();
startDetail();
reveal();
