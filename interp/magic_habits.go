package interp

import "strings"

// otherMagics says what to use in place of the magics of IPython and GoNB. Each key is
// a list of names.
var otherMagics = map[string]string{
	"pip conda mamba uv goget":           "%get MODULE fetches a Go module, and the packages for tensors, tables and plots are built in",
	"matplotlib pylab":                   "plots need no set-up, so call display.Line, Scatter, Histogram or Image",
	"whos who_ls list":                   "write %who",
	"xdel reset_selective remove":        "write %drop NAME",
	"pwd":                                "%cd alone shows the working folder",
	"ls ll cat cp mv rm mkdir rmdir man": "a shell command begins with !, as in !ls",
	"sx system script":                   "write !COMMAND or %%bash",
	"prun lprun":                         "%%profile gives the time by tensor operation",
	"memit mprun":                        "write %mem",
	"load_ext reload_ext autoreload":     `there are no extensions, and a package that you import, as in import "./layers", is read again whenever it changes`,
	"lsmagic magic quickref":             "write %help",
	"pinfo pinfo2 pdoc pdef psource":     "write a ? after the name",
	"set_env":                            "write %env NAME=VALUE",
	"file":                               "write %%writefile FILE",
	"html svg":                           "call display.HTML",
	"markdown latex":                     "call display.Markdown",
	"python python3":                     "write !python FILE, or %%bash",
	"capture":                            "a ; at the end of a cell hides its value",
	"main args":                          "statements need no main, and a cell tagged parameters takes the place of flags",
	"store":                              "nn.Save and tensor files keep values between sessions",
}

// insteadOf returns what to use in place of a magic that gradbook lacks, or "".
func insteadOf(name string) string {
	for names, advice := range otherMagics {
		if strings.Contains(" "+names+" ", " "+strings.TrimLeft(name, "%")+" ") {
			return advice
		}
	}
	return ""
}
