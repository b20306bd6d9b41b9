#pragma once

namespace matrix::inline core {

// Makes SIGINT, SIGTERM and SIGHUP unwind the stack, so that children, containers and temporary files go too.
void handle_interrupts();

bool interrupt_requested();

// Lets the work that an interrupt cut short be saved. A second signal still ends the process at once.
void resume_after_interrupt();

// Every long loop calls this.
void throw_if_interrupted();

void sleep_unless_interrupted(double seconds);

}  // namespace matrix::inline core
