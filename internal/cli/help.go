package cli

import "strings"

// overview is the help of every command in one page.
func overview() string {
	var b strings.Builder
	b.WriteString("gradbook is a Jupyter kernel for tensor work in Go.\n\n")
	for _, c := range commands {
		b.WriteString(c.help + "\n")
	}
	b.WriteString(environmentHelp)
	return b.String()
}

const labHelp = `gradbook lab [DIR | NOTEBOOK.ipynb] [JUPYTERLAB FLAGS]
  Install the kernel and open JupyterLab. Where there is none, set up a private one
  with micromamba, uv or Python's venv. A folder with no notebook gets digits.ipynb.
  Flags such as --no-browser and --port=8890 go to JupyterLab.
`

const runHelp = `gradbook run [NOTEBOOK.ipynb | FILE.go] [FLAGS]
  Run without Jupyter; with no file, the built-in digits notebook. The cells' output
  goes to standard output, and progress and errors to standard error.
    -o OUT.ipynb        save the executed notebook, also after a failure
    -p NAME=VALUE       override a variable of the cell tagged "parameters"; repeatable
    --device NAME       cpu, cuda, cuda:1 or metal
    --timeout DURATION  fail a cell that runs longer, as in 90s or 10m
    --allow-errors      go on after a cell fails, and exit 0
    --check             compare the outputs with those stored in the notebook
    --tolerance X       the relative difference that --check allows (0.001)
    --figures DIR       write each plot to a file
    --junit FILE        write a JUnit report, with a test for each cell
  The exit status is 0 on success, 1 when a cell fails or --check finds a difference,
  and 2 on bad usage or a file that cannot be read or written.
`

const exportHelp = `gradbook export NOTEBOOK.ipynb -o DIR [--package NAME]
  Write a Go module that needs no interpreter: a program that does what the cells do,
  with a flag for each parameter. Cells tagged "skip-export" are left out.
    -o DIR              the folder; no file of yours in it is overwritten
    --package NAME      write a library of the types and functions instead
`

const installHelp = `gradbook install [FLAGS]
  Install the kernel for this user, with a copy of this program, and give papermill
  its Go translator.
    --prefix DIR        install under DIR/share/jupyter
    --sys-prefix        install into the active Python environment
    --name NAME         the kernelspec's name (gradbook, or gradbook-cuda with --cuda)
    --cuda              compile a kernel for NVIDIA GPUs
    --with MODULE[@VERSION]
                        compile a kernel in which cells can import the packages of a
                        module, a part of one, or a local folder; repeatable
`

const uninstallHelp = `gradbook uninstall [FLAGS]
  Remove this user's and this environment's gradbook kernels, the papermill translator,
  the private JupyterLab and the caches. With a flag, remove only some kernels.
    --prefix DIR        those under DIR/share/jupyter
    --sys-prefix        those of the active Python environment
    --name NAME         those of this name
`

const doctorHelp = `gradbook doctor
  Report on Jupyter, the kernelspecs, the CPU and the devices, with the cure for each
  fault. The exit status is 1 if there is a fault.
`

const versionHelp = `gradbook version
  Print the version.
`

const kernelHelp = `gradbook kernel CONNECTION_FILE
  Serve one notebook. Jupyter starts this.
`

const environmentHelp = `Environment
  GRADBOOK_DEVICE        the device that a session starts on
  GRADBOOK_MEMORY_LIMIT  the most memory that a session's tensors may hold
  GRADBOOK_SOURCE        the checkout of gradbook that --with, --cuda and export use
`
