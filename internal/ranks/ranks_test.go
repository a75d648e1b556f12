package ranks

import "testing"

func TestLaunchOf(t *testing.T) {
	type env = map[string]string
	for _, c := range []struct {
		env  env
		want Launch
	}{
		{env{}, Launch{Size: 1}},
		{env{"SLURM_NTASKS": "4", "SLURM_PROCID": "0"}, Launch{Size: 1}}, // a batch script, with no srun
		{env{"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "3", "PMIX_RANK": "3"}, Launch{3, 4, "SLURM_STEP_NUM_TASKS"}},
		{env{"SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": "1", "PMI_SIZE": "8", "PMI_RANK": "5"}, Launch{5, 8, "PMI_SIZE"}},
		{env{"OMPI_COMM_WORLD_SIZE": "1", "OMPI_COMM_WORLD_RANK": "0", "PMIX_RANK": "0"}, Launch{0, 1, "OMPI_COMM_WORLD_SIZE"}},
		{env{"PMIX_RANK": "2"}, Launch{2, 0, "PMIX_RANK"}},
		{env{"PMI_SIZE": "8", "PMI_RANK": "5", Variable: "none"}, Launch{Size: 1}},
	} {
		if got := launchOf(func(name string) string { return c.env[name] }); got != c.want {
			t.Errorf("%v gives %+v, want %+v", c.env, got, c.want)
		}
	}
}

func TestJudge(t *testing.T) {
	save, step := statement{Call: "writing a", Optional: true}, statement{Call: "step 1"}
	failed := statement{Trouble: &Failure{Name: "panic", Message: "oh"}}
	if f := judge([]statement{save, step}); f != nil {
		t.Errorf("a save that only one rank makes gives %v", f)
	}
	for want, all := range map[string][]statement{
		"on ranks 1 and 3 of 4: oh":                                   {save, failed, {Busy: true}, failed},
		"ranks 0 and 1 came to step 1, but rank 2 came to step 2":     {step, step, {Call: "step 2"}},
		"rank 1 ended, or was killed, before the end of the notebook": {failed, {Closing: true}},
	} {
		if f := judge(all); f == nil || f.Message != want {
			t.Errorf("got %v, want %s", f, want)
		}
	}
}
