// The help desk's state. It lives in the page, so a reload starts afresh.
export const TEAMS = ["Unassigned", "Hardware", "Network", "Applications"];
export const PRIORITIES = ["Low", "Normal", "High", "Urgent"];
export const STATUSES = ["Open", "Pending", "Solved"];

export const tickets = [
  ["Printer jams on floor 2", "Open", "Normal"],
  ["VPN drops every hour", "Open", "High"],
  ["Invoice export is empty", "Pending", "Normal"],
  ["Monitor flickers", "Solved", "Low"],
  ["Guest Wi-Fi is slow", "Open", "Low"],
  ["Calendar will not sync", "Pending", "Normal"],
  ["Badge reader is offline", "Open", "Urgent"],
  ["Printer toner is low", "Solved", "Low"],
].map(([subject, status, priority], n) => (
  { id: 101 + n, subject, status, priority, team: "Unassigned" }
));

export const articles = {
  Accounts: {
    "Resetting your password": "A reset link is valid for 20 minutes.",
    "Setting up two-step sign-in": "Scan the code with an authenticator app.",
  },
  Connectivity: {
    "Installing the VPN client": "Choose the nearest gateway when asked.",
    "Joining the guest Wi-Fi": "Reception hands out a voucher for the day.",
  },
  Devices: {
    "Adding a printer": "Printers are named after their floor.",
    "Replacing a laptop": "Laptops are renewed every four years.",
  },
};

export const settings = { dark: false, sounds: true, zone: "UTC", user: "" };
