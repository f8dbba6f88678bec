import { loadCases } from "../differential/case.ts";
import { compareWithBareTool } from "../differential/suite.ts";

compareWithBareTool(loadCases());
